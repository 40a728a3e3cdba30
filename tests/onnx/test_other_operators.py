"""The operators that ONNX lacks, through the C API, against NumPy or torchvision."""

import itertools

import numpy as np
import pytest

import clarion
from tests.onnx.reference import assert_close, network_of, noise

slow = pytest.mark.slow


def run(operator, *arrays, outputs=1, **attributes):
    topology = clarion.Topology()
    inputs = {str(index): array for index, array in enumerate(arrays) if array is not None}
    values = {name: topology.input(name, array.dtype, array.shape) for name, array in inputs.items()}
    sources = [values.get(str(index)) for index in range(len(arrays))]
    for index, value in enumerate(topology.add_operator(operator, *sources, outputs=outputs, **attributes)):
        topology.add_output(f"output {index}", value)
    results = list(network_of(topology).run(inputs).values())
    return results[0] if outputs == 1 else results


def tensors(*arrays):
    import torch

    return map(torch.from_numpy, arrays)


def test_an_onnx_operator_with_an_input_left_out():
    assert run("Clip", np.float32([-1, 5]), None, np.array(2, np.float32)).tolist() == [-1, 2]


def test_reflecting_an_axis_of_one_element_repeats_it():
    x = noise(2, 3, 1, 5)
    pads = np.int64([1, 0, 1, 0, 0, 0, 2, 0])
    expected = np.pad(x, [(1, 0), (0, 0), (1, 2), (0, 0)], "reflect")
    np.testing.assert_array_equal(run("Pad", x, pads, mode="reflect"), expected)


def test_a_faulty_operator_changes_nothing():
    topology = clarion.Topology()
    x = topology.input("x", np.float32, [1, 6, 2])
    with pytest.raises(clarion.Error, match="no operator is named 'Shuffle'"):
        topology.add_operator("Shuffle", x)
    with pytest.raises(clarion.Error, match=r"mixer.*'groups' is not supported"):
        topology.add_operator("clarion.ChannelShuffle", x, name="mixer", group=2, groups=2)
    assert topology.constant([1], name="mixer").node == x.node + 1


def test_a_loop_built_in_code():
    topology = clarion.Topology()
    number = topology.input("number", np.float32, [])
    one, half = topology.constant(np.float32(1)), topology.constant(np.float32(0.5))
    goes_on = topology.add("loop_variable", topology.apply("greater_equal", number, one))
    rest = topology.add("loop_variable", number)
    halved = topology.apply("multiply", rest, half)
    loop = topology.add("loop", goes_on, topology.apply("greater_equal", halved, one), rest, halved)
    topology.add_output("rest", clarion.Value(loop.node, 1))
    network = network_of(topology)
    assert [network.run(number=start)["rest"] for start in (12.0, 0.25)] == [0.75, 0.25]


def test_channel_shuffle():
    x = noise(2, 6, 3, 2)
    assert_close(run("clarion.ChannelShuffle", x, group=2), x[:, [0, 3, 1, 4, 2, 5]])


def test_space_to_batch_and_back():
    x = noise(2, 3, 3, 5)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 1)])
    blocks = np.concatenate([padded[:, :, row::2, column::2] for row in (0, 1) for column in (0, 1)])
    assert_close(run("clarion.SpaceToBatch", x, blocksize=2, pads=[1, 0, 0, 1]), blocks)
    assert_close(run("clarion.BatchToSpace", blocks, blocksize=2, crops=[1, 0, 0, 1]), x)


@slow
def test_image_patches():
    import torch

    x = noise(2, 3, 7, 6)
    patches = run(
        "clarion.ImagePatches", x, kernel_shape=[3, 2], strides=[2, 1], dilations=[1, 2], pads=[1, 0, 1, 0]
    )
    assert patches.shape == (2, 18, 4, 4)
    reference = torch.nn.functional.unfold(*tensors(x), (3, 2), (1, 2), (1, 0), (2, 1))
    assert_close(patches.reshape(2, 18, 16), reference.numpy())


@slow
@pytest.mark.parametrize(("mode", "weights"), [("sum", noise(7)), ("mean", None), ("max", None)])
def test_embedding_bag(mode, weights):
    import torch

    table, indices, offsets = noise(9, 4), np.int64([8, 0, 3, 3, 1, 5, 2]), np.int64([0, 2, 2, 6, 7])
    reference = torch.nn.functional.embedding_bag(
        *tensors(indices, table, offsets),
        mode=mode,
        per_sample_weights=None if weights is None else next(tensors(weights)),
    )
    assert_close(run("clarion.EmbeddingBag", table, indices, offsets, weights, mode=mode), reference.numpy())


@slow
def test_gather_tree():
    generator = np.random.default_rng(0)
    tokens, parents = generator.integers(0, 12, (7, 3, 4)), generator.integers(0, 4, (7, 3, 4))
    lengths, end = np.int32([7, 4, 9]), 3
    reference = np.full_like(tokens, end)
    for item, last_beam in np.ndindex(3, 4):
        beam = last_beam
        for step in reversed(range(min(lengths[item], 7))):
            reference[step, item, last_beam], beam = tokens[step, item, beam], parents[step, item, beam]
    reference[np.maximum.accumulate(reference == end)] = end
    assert_close(run("clarion.GatherTree", tokens, parents, lengths, end_token=end), reference)


@slow
def test_greedy_ctc_decoding():
    scores, lengths = noise(3, 12, 3), np.int32([12, 7, 0])
    labels, counts = run("clarion.CtcGreedyDecode", scores, lengths, outputs=2)
    for item, length in enumerate(lengths):
        wanted = [label for label, _ in itertools.groupby(scores[item, :length].argmax(1)) if label != 2]
        assert labels[item].tolist() == wanted + [-1] * (12 - len(wanted))
        assert counts[item] == len(wanted)


@slow
def test_region_yolo():
    x = noise(2, 16, 3, 2)
    reference = x.reshape(2, 2, 8, 3, 2).copy()
    reference[:, :, [0, 1, 4]] = 1 / (1 + np.exp(-reference[:, :, [0, 1, 4]]))
    reference[:, :, 5:] = np.exp(reference[:, :, 5:]) / np.exp(reference[:, :, 5:]).sum(2, keepdims=True)
    assert_close(run("clarion.RegionYolo", x, classes=3), reference.reshape(x.shape))


@slow
def test_roi_pooling():
    import torchvision

    x, boxes = noise(2, 3, 9, 12), np.float32([[0, 0, 0, 22, 16], [1, 3, 5, 9, 6], [1, 20, -6, 40, 7]])
    reference = torchvision.ops.roi_pool(*tensors(x, boxes), (3, 2), 0.5)
    assert_close(run("MaxRoiPool", x, boxes, pooled_shape=[3, 2], spatial_scale=0.5), reference.numpy())


def boxes_on_grid(height, width, sides, step, offset):
    centers = [(np.float32([x, y]) + offset) * step for y, x in np.ndindex(height, width)]
    return np.float32(
        [[*(center - side / 2), *(center + side / 2)] for center in centers for side in np.float32(sides)]
    )


@slow
def test_prior_boxes():
    sides = [(4, 4), (6, 6), (8, 2), (2, 8)]
    reference = np.clip(
        boxes_on_grid(2, 3, sides, np.float32([10, 6]), 0.5) / np.float32([30, 12, 30, 12]), 0, 1
    )
    priors = run(
        "clarion.PriorBox",
        noise(1, 1, 2, 3),
        noise(1, 1, 12, 30),
        min_sizes=[4],
        max_sizes=[9],
        aspect_ratios=[4],
        flip=1,
        clip=1,
    )
    assert_close(priors, reference)


def decode(deltas, boxes, weights):
    from torchvision.models.detection._utils import BoxCoder

    return BoxCoder(weights).decode_single(*tensors(deltas, boxes))


@slow
def test_detection_output():
    import torch
    import torchvision

    priors = boxes_on_grid(5, 5, [(0.3, 0.3), (0.5, 0.3)], 0.2, 0.5)
    deltas, scores = noise(2, 50, 4), noise(2, 50, 3)
    rows = []
    for item in range(2):
        boxes = decode(deltas[item], priors, (10, 10, 5, 5))
        best, places = torch.from_numpy(scores[item, :, 1:]).topk(15, 0)
        labels = torch.tensor([1, 2]).expand_as(best)[best > 0.5]
        best, boxes = best[best > 0.5], boxes[places[best > 0.5]]
        kept = torchvision.ops.batched_nms(boxes, best, labels, 0.3)[:14]
        rows += [[item, labels[index], best[index], *boxes[index]] for index in kept]
    found = run(
        "clarion.DetectionOutput",
        deltas,
        scores,
        priors,
        score_threshold=0.5,
        iou_threshold=0.3,
        top_k=15,
        keep_top_k=14,
    )
    assert_close(found, np.float32(rows))


@slow
def test_proposals():
    import torch
    import torchvision

    anchors = boxes_on_grid(4, 5, [(16, 16), (32, 32), (8, 32), (16, 64)], 8, 0)
    scores, deltas, sizes = noise(2, 4, 4, 5), noise(2, 16, 4, 5) / 4, np.float32([[32, 40], [20, 30]])
    rows = []
    for item in range(2):
        boxes = decode(deltas[item].transpose(1, 2, 0).reshape(-1, 4), anchors, (1, 1, 1, 1))
        boxes = torchvision.ops.clip_boxes_to_image(boxes, sizes[item].tolist())
        large = torchvision.ops.remove_small_boxes(boxes, 6)
        best, places = torch.from_numpy(scores[item].transpose(1, 2, 0).ravel())[large].topk(30)
        boxes = boxes[large[places]]
        rows += [[item, *boxes[index], best[index]] for index in torchvision.ops.nms(boxes, best, 0.5)[:12]]
    found, found_scores = run(
        "clarion.Proposal",
        scores,
        deltas,
        sizes,
        outputs=2,
        sizes=[16, 32],
        aspect_ratios=[1, 4],
        stride=8,
        min_size=6,
        top_k=30,
        keep_top_k=12,
        iou_threshold=0.5,
    )
    assert_close(np.column_stack([found, found_scores]), np.float32(rows))
