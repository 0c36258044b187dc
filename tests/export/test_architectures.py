"""The baselines and ablations have their papers' sizes, and take the windows that they claim."""

import numpy as np
import pytest
import torch
from torch import nn

from edgediag.errors import UsageError
from edgediag_export.models import ABLATIONS, ARCHITECTURES, MAX_WINDOW, build_network, check_window
from edgediag_export.models.counts import count_macs, count_parameters
from edgediag_export.models.drsn_cw import Shrinkage
from edgediag_export.models.mcswin_t import GroupAttention
from edgediag_export.training.fitting import cpu_threads
from edgediag_export.training.recipe import Recipe
from support.commands import events

# The papers' counters also charge for each normalised value: thop 4 and fvcore 5.
THOP, FVCORE = 4, 5
EVERY = ARCHITECTURES | ABLATIONS


@pytest.fixture(autouse=True)
def one_seeded_thread():
    torch.manual_seed(0)
    with cpu_threads(1):
        yield


def cost_with_normalisation(network, charge):
    values = []
    for module in network.modules():
        if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | nn.LayerNorm):
            module.register_forward_hook(lambda _, __, output: values.append(output.numel()))
    return count_macs(network, 1, 1024) + charge * sum(values)


@pytest.mark.parametrize(
    ("arch", "classes", "parameters", "counter", "millions"),
    [
        ("wdcnn", 10, 47_910, THOP, 0.390),
        ("ma1dcnn", 10, 324_025, THOP, 74.77),
        ("drsn-cw", 10, 5_249_098, THOP, 703.7),
        ("mixcnn", 10, 27_530, THOP, 7.10),
        ("mixcnn2", 10, 81_674, THOP, 20.43),
        ("liconvformer", 10, 322_777, THOP, 14.40),
        ("convformer-nse", 13, 245_137, FVCORE, 7.149),
        ("clformer", 13, 5_076, FVCORE, 0.157),
        ("mcswin-t", 13, 1_937_331, FVCORE, 228.289),
        ("mobilenet", 13, 3_189_773, FVCORE, 335.10),
        ("mobilenetv2", 13, 2_196_941, FVCORE, 97.957),
        ("resnet18", 13, 3_855_373, FVCORE, 176.020),
        ("lims-mformer:dmfem", 13, 33_485, FVCORE, 13.113),
        ("lims-mformer:fusion", 13, 39_085, FVCORE, 13.119),
        ("lims-mformer:transformer", 13, 99_341, FVCORE, 14.0226),
        ("lims-mformer:equal-tokens", 13, 74_893, FVCORE, 13.573),
        ("lims-mformer:pooled-tokens", 13, 74_893, FVCORE, 13.573 + 0.14),
    ],
)
def test_size_and_cost(arch, classes, parameters, counter, millions):
    network = build_network(arch, classes=classes)
    assert count_parameters(network) == parameters
    # What is left is pooling, which thop counts, and stock attention, which fvcore misses.
    assert cost_with_normalisation(network, counter) / 1e6 == pytest.approx(millions, rel=0.004)


@pytest.mark.parametrize(
    ("option", "removed", "dilations"),
    [
        ("relu", 14, [1, 2, 5, 1]),
        ("no-eca", 4 * 5, [1, 2, 5, 1]),
        ("small-kernel", 4 * 64 * 60, [1, 2, 5, 1]),
        ("dilation-2", 0, [2, 2, 2, 2]),
        ("three-layers", 12_808, [1, 2, 5]),
    ],
)
def test_each_ablation_of_lmafcnn_changes_only_its_part(option, removed, dilations):
    network = build_network(f"lmafcnn:{option}", classes=10)
    assert count_parameters(network) == 55_212 - removed
    assert [layer.depthwise[0].dilation[0] for layer in network.layers] == dilations


@pytest.mark.parametrize("arch", EVERY)
def test_every_parameter_learns_at_the_shortest_window_with_three_channels(arch):
    window = EVERY[arch].windows[0]
    network = build_network(arch, classes=4, channels=3, window=window)
    logits = network(torch.randn(2, 3, window))
    nn.functional.cross_entropy(logits, torch.tensor([0, 3])).backward()
    assert logits.shape == (2, 4)
    assert all(each.grad.isfinite().all() for each in network.parameters())


@pytest.mark.parametrize(
    ("arch", "window", "advice"),
    [
        ("clformer", 2560, "choose 2304 or 3136"),
        ("mcswin-t", 1000, "choose 768 or 1024"),
        ("mcswin-t", 100, "choose 256"),
        ("wdcnn", 511, "512 to 65536"),
        ("ma1dcnn", 87, "88 to 65536"),
        ("convformer-nse", 20000, "64 to 16384"),
    ],
)
def test_a_window_is_refused_with_some_that_would_do(arch, window, advice):
    with pytest.raises(UsageError, match=f"{arch} cannot take a window of {window}.*{advice}"):
        check_window(arch, window)


def test_an_unknown_option_is_answered_with_the_known_ones():
    with pytest.raises(UsageError, match=r"'lmafcnn:gelu'.*lmafcnn:relu"):
        check_window("lmafcnn:gelu", 1024)


def test_no_window_makes_a_batch_too_small_to_normalise():
    assert min(map(Recipe().windows_per_batch, range(1, MAX_WINDOW + 1))) >= 2


@pytest.mark.parametrize("window", [64, 1000, 1024])
def test_pooled_tokens_are_the_means_of_sixteenths(window):
    network = build_network("lims-mformer:pooled-tokens", classes=3).eval()
    outputs, fused = [], []
    for block in network.blocks:
        block.register_forward_hook(lambda _, __, output: outputs.append(output))
    network.fusion.register_forward_pre_hook(lambda _, inputs: fused.extend(inputs))
    network(torch.randn(2, 1, window))
    expected = torch.cat([nn.functional.adaptive_avg_pool1d(each, 16) for each in outputs], 1)
    torch.testing.assert_close(fused[0], expected.transpose(1, 2))


def test_shrinkage_is_soft_thresholding():
    shrink, x = Shrinkage(4), torch.randn(3, 4, 50)
    threshold = (x.abs().mean(-1) * shrink.share(x.abs().mean(-1)))[..., None]
    torch.testing.assert_close(shrink(x), x.sign() * (x.abs() - threshold).relu())


@pytest.mark.parametrize(("changed", "reached"), [(3, range(8)), (10, range(8, 24))])
def test_shifted_attention_never_joins_the_two_ends(changed, reached):
    attention, tokens = GroupAttention(shift=8), torch.randn(1, 32, 128)
    other = tokens.clone()
    other[0, changed] += 1
    moved = (attention(other) - attention(tokens)).abs().amax(-1)[0] > 1e-6
    assert np.flatnonzero(moved).tolist() == list(reached)


def test_the_command_lists_all_that_take_the_window(edgediag):
    done = edgediag("models", "--classes", 3, "--window", 2560, "--ablations", "--json")
    listed = {each["arch"]: each for each in events(done.stdout, "model")}
    assert listed.keys() == EVERY.keys() - {"clformer"}
    assert "clformer cannot take a window of 2560" in done.stderr
    macs = count_macs(build_network("lmafcnn", classes=3), 1, 2560)
    expected = {"type": "model", "arch": "lmafcnn", "parameters": 54_309, "macs": macs}
    assert listed["lmafcnn"] == expected
