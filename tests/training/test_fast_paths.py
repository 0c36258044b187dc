"""What makes training quick must compute what the plain layers do."""

import copy

import torch
from torch import nn

from edgediag_export.models.channels_last import AveragePool, Projection
from edgediag_export.models.ghost import MultiScaleGhost
from edgediag_export.models.single_slope import SingleSlopePReLU


def outputs_and_gradients(module, forward, channels):
    torch.manual_seed(1)
    x = torch.randn(3, channels, 40, requires_grad=True)
    output = forward(x)
    output.backward(torch.randn(output.shape))
    statistics = [each for each in module.buffers() if each.ndim]
    return [output, x.grad, *(each.grad for each in module.parameters()), *statistics]


def test_the_single_slope_is_a_prelu():
    quick, plain = SingleSlopePReLU(init=-0.3), nn.PReLU(init=-0.3)
    torch.testing.assert_close(
        outputs_and_gradients(quick, quick, 5), outputs_and_gradients(plain, plain, 5)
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
