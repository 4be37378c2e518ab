"""Trains pumps.onnx on pumps.csv, with PyTorch: whether a pump will fail, from four readings."""
import numpy
import torch
from torch import nn

table = torch.tensor(numpy.loadtxt("pumps.csv", delimiter=",", skiprows=1), dtype=torch.float32)
readings, failed = table[:, :4], table[:, 4].long()

torch.manual_seed(0)
model = nn.Sequential(nn.BatchNorm1d(4), nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
optimiser = torch.optim.Adam(model.parameters(), lr=0.02, weight_decay=0.01)
for _ in range(300):
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(readings), failed).backward()
    optimiser.step()

torch.onnx.export(
    nn.Sequential(model, nn.Softmax(1)).eval(), readings[:1], "pumps.onnx",
    input_names=["readings"], dynamic_axes={"readings": {0: "batch"}},
)
