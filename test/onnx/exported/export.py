"""Writes the models beside it, with random weights. They were made with PyTorch 1.13."""
import torch
from torch import nn
from torch.nn import functional as F


class Net(nn.Module):
    def __init__(self, run, *parts):
        super().__init__()
        self.run, self.parts = run, nn.ModuleList(parts)

    def forward(self, x):
        return self.run(x, *self.parts)


def lenet(x, first, second, last):
    x = F.max_pool2d(F.relu(second(F.avg_pool2d(torch.tanh(first(x)), 2))), 2)
    return F.log_softmax(last(x.view(x.size(0), -1)), 1)


def shortcut(x, conv):
    return F.relu(conv(x) + F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 2, 2))).mean((2, 3))


def shuffle(x):
    n, c, h, w = x.size()
    x = x.view(n, 2, c // 2, h, w).transpose(1, 2).reshape(n, -1, h, w)
    parts = [F.normalize(x.sum((2, 3))), x.flatten(2).std(2), x.chunk(2, 1)[1].amax((2, 3)), x.flip(3)[:, 0, 0]]
    return torch.cat(parts, 1)


torch.manual_seed(0)
activations = [nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Hardswish(), nn.Mish(), nn.SELU(), nn.PReLU(4), nn.ReLU6()]
decoder = [
    nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 4), nn.Upsample(scale_factor=2),
    nn.Upsample(size=(7, 9), mode="bilinear"), nn.ConvTranspose2d(4, 4, 3, 2, 1, 1), nn.PixelShuffle(2),
]

for name, opset, shape, net in [
    ("lenet", 7, (1, 14, 14), Net(lenet, nn.Conv2d(1, 2, 3), nn.Conv2d(2, 3, 3), nn.Linear(12, 4))),
    ("activations", 9, (4,), nn.Sequential(*[part for each in activations for part in (nn.Linear(4, 4), each)])),
    ("shortcut", 11, (4, 6, 6), Net(shortcut, nn.Conv2d(4, 8, 3, 2, 1))),
    ("decoder", 11, (2, 4, 4), nn.Sequential(*decoder)),
    ("shuffle", 13, (4, 3, 3), Net(shuffle)),
    ("attention", 17, (3, 4), nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)),
]:
    torch.onnx.export(
        net.eval(), torch.randn(1, *shape), f"{name}.onnx", opset_version=opset, input_names=["x"],
        dynamic_axes={"x": {0: "batch"}} if opset > 7 else None, do_constant_folding=opset != 11,
    )
