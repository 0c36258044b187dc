"""Looking into a network, and laying out what is seen."""

import numpy as np
import pytest
import torch
from torch import nn

from edgediag.errors import UsageError
from edgediag_export.datasets.windows import LabelledWindows
from edgediag_export.figures import embedding
from edgediag_export.figures.stages import choose_stages, stage_output, stage_shapes
from edgediag_export.models import ARCHITECTURES, build_network

WINDOW = np.random.default_rng(0).normal(3, 5, (1, 64)).astype(np.float32)


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv1d(1, 4, 1), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(256, 3))


def test_stages_give_what_the_layers_compute(network):
    standard = (WINDOW - WINDOW.mean()) / WINDOW.std()
    convolved = network[0](torch.from_numpy(standard)).detach().numpy()
    assert convolved.min() < 0
    expected = {"input": standard, "0": convolved, "last-features": convolved.clip(0).ravel()}
    for stage, values in expected.items():
        np.testing.assert_allclose(stage_output(network, stage, WINDOW), values, atol=1e-5)
    assert not any(each._forward_hooks or each._forward_pre_hooks for each in network.modules())


def test_an_unknown_stage_lists_the_stages_in_order(network):
    with pytest.raises(UsageError, match=r"'stem'.*: input, 0, 1, 2, last-features, 3\.$"):
        choose_stages(network, WINDOW.shape, ["0", "stem"])


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_every_architecture_has_a_map_in_the_middle_and_a_vector_at_the_end(arch):
    network = build_network(arch, classes=3)
    shapes = stage_shapes(network, (1, 1024))
    first, middle, last = (shapes[each] for each in choose_stages(network, (1, 1024)))
    assert (first, len(middle), len(last)) == ((1, 1024), 2, 1)
    assert min(*middle, *last) > 3


def test_tsne_is_seeded_and_keeps_neighbours():
    classes = np.repeat(np.arange(3), 8)
    features = np.random.default_rng(0).normal(10 * classes[:, None], 1, (24, 5)).astype("f4")
    points = embedding.embed(features, 2**40)
    np.testing.assert_array_equal(points, embedding.embed(features, 2**40))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    assert (classes[distances.argsort(1)[:, 1]] == classes).all()


def test_tsne_takes_a_bounded_number_of_windows_or_says_why_it_cannot(network, monkeypatch):
    def chart(samples):
        windows = LabelledWindows(samples, np.arange(len(samples)) % 3)
        return embedding.tsne_chart(network, windows, "abc")

    monkeypatch.setattr(embedding, "MOST_WINDOWS", 12)
    samples = np.random.default_rng(0).normal(size=(60, 1, 64)).astype(np.float32)
    assert chart(samples).caption.startswith("12 windows")
    assert "needs 5 windows" in chart(samples[:4])
    assert "does not tell one window from another" in chart(samples[[0] * 9])
