"""The privacy loss of a program, read from the noise that a few of its runs add.

Another interpreter loads this package by path, so it needs only numpy and Python 3.8.
"""
