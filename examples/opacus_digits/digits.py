"""DP-SGD with Opacus on scikit-learn's digits. Nothing in this file knows of the audit."""

import torch
from opacus import PrivacyEngine
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

IMAGES, LABELS = map(torch.tensor, load_digits(return_X_y=True))
DATA = TensorDataset(IMAGES.float() / 16, LABELS)


def train(epochs=10):
    model = nn.Sequential(nn.Linear(64, 32), nn.Tanh(), nn.Linear(32, 10))
    engine = PrivacyEngine()
    model, optimizer, loader = engine.make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=0.5),
        data_loader=DataLoader(DATA, batch_size=64, shuffle=True),
        noise_multiplier=1.5,
        max_grad_norm=1.0,
    )
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
    return model, engine.get_epsilon(delta=1e-5)
