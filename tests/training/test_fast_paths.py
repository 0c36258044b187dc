"""What makes training quick must compute what the plain layers do."""

import copy
from functools import partial

import pytest
import torch
from torch import nn

from edgediag_export.models import build_network
from edgediag_export.models.channels_last import AveragePool, Projection
from edgediag_export.models.ghost import MultiScaleGhost
from edgediag_export.models.long_depthwise import LongDepthwise


def outputs_and_gradients(module, forward, channels):
    torch.manual_seed(1)
    x = torch.randn(3, channels, 40, dtype=next(module.parameters()).dtype, requires_grad=True)
    output = forward(x)
    output.backward(torch.randn(output.shape))
    statistics = [each for each in module.buffers() if each.ndim]
    return [output, x.grad, *(each.grad for each in module.parameters()), *statistics]


def plain_lmafcnn(network, x):
    x = network.stem(x)
    for layer in network.layers:
        near = layer.pointwise(x)
        convolution, *others = layer.depthwise
        far = nn.Sequential(*others)(nn.Conv1d.forward(convolution, near))
        x = layer.finish(torch.cat([near, far], 1) + layer.gate(x))
    return network.head(network.finish(x).mean(-1))


@pytest.mark.parametrize("arch", ["lmafcnn", "lmafcnn:relu", "lmafcnn:no-eca"])
def test_lmafcnn_trains_as_its_plain_layers_do(arch):
    torch.manual_seed(0)
    quick = build_network(arch, classes=3, channels=2).double()
    for each in quick.parameters():
        if each.ndim == 1:  # Slopes, scales and biases, of either sign.
            nn.init.normal_(each)
    plain = copy.deepcopy(quick)
    torch.testing.assert_close(
        outputs_and_gradients(quick, quick, 2),
        outputs_and_gradients(plain, partial(plain_lmafcnn, plain), 2),
    )
    torch.testing.assert_close(quick.state_dict(), plain.state_dict())


@pytest.mark.parametrize(("taps", "dilation"), [(63, 1), (63, 5), (64, 1), (16, 3)])
def test_a_long_kernel_trains_as_a_plain_convolution_does(taps, dilation):
    quick = LongDepthwise(4, taps, dilation).double()
    plain = copy.deepcopy(quick)

    def convolved(x):
        return nn.Conv1d.forward(plain, nn.functional.pad(x, (0, plain.span % 2)))

    torch.testing.assert_close(
        outputs_and_gradients(quick, quick, 4), outputs_and_gradients(plain, convolved, 4)
    )


def test_ghost_branches_train_as_they_would_apart():
    torch.manual_seed(0)
    quick = MultiScaleGhost(5, 6, (7, 5, 3, 1), dilation=4)
    plain = copy.deepcopy(quick)

    def apart(x):
        dense, cheap = zip(*(branch(x) for branch in plain.branches), strict=True)
        return torch.cat([*dense, *cheap], 1)

    torch.testing.assert_close(
        outputs_and_gradients(quick, quick, 5),
        outputs_and_gradients(plain, apart, 5),
        atol=1e-4,
        rtol=1e-4,
    )


def test_a_projection_and_a_pool_train_as_the_plain_layers_do():
    quick = nn.Sequential(Projection(5, 6), AveragePool(4))
    plain = nn.Sequential(*copy.deepcopy(list(quick[0])), nn.AvgPool1d(4))
    torch.testing.assert_close(
        outputs_and_gradients(quick, quick, 5),
        outputs_and_gradients(plain, plain, 5),
        atol=1e-4,
        rtol=1e-4,
    )
