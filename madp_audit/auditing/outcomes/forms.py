"""Plainer versions of the forms that `flatten` gives."""

from typing import Any


def unlabelled(form: Any) -> Any:
    is_series = form[0] == "mapping" and form[1].startswith("Series")
    return ("sequence", "Series", tuple(item for _, item in form[2])) if is_series else form


def untyped_form(form: Any) -> Any:
    if (shape := numeric_shape(form)) is not None:
        return ("array", "number", shape, "numeric") if shape else "number"
    if form[0] == "sequence":
        return ("sequence", "array", tuple(map(untyped_form, form[2])))
    if form[0] == "more":
        return ("more", untyped_form(form[1]), form[2])
    if form[0] == "mapping":
        return (*form[:2], tuple((key, untyped_form(item)) for key, item in form[2]))
    return form


def numeric_shape(form: Any) -> tuple[int, ...] | None:
    if form in ("float", "int", "bool", "number"):
        return ()
    if form[0] == "array":
        return form[2]
    if form[0] == "sequence":
        inner = {numeric_shape(item) for item in form[2]}
        if len(inner) == 1 and (shape := inner.pop()) is not None:
            return (len(form[2]), *shape)
    return None
