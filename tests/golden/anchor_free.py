"""Writes the anchor_free_* cases from a float64 model of the head, which shares no code or derivative with ours.

The assigner works on whole matrices of labels by anchors, and gradients are central differences of the loss.
"""

import json
from pathlib import Path

import numpy as np

WIDTH, HEIGHT, STRIDES, CLASSES, IMAGES = 64, 32, (8, 16, 32), 3, 3
EPSILON = 1e-7
SIZE = np.array([WIDTH, HEIGHT] * 2)
ANCHORS = np.array([(x + 0.5, y + 0.5, s) for s in STRIDES for y in range(HEIGHT // s) for x in range(WIDTH // s)])
STRIDE = ANCHORS[:, 2:]
POINTS = ANCHORS[:, :2] * STRIDE

# Image, class and box. They overlap, one is 5 x 7 pixels, one is thin, two are equal, and image 1 has none.
TRUTH = np.array(
    [
        [0, 0, 0.33, 0.46, 0.39, 0.58],
        [0, 1, 0.39, 0.52, 0.31, 0.63],
        [0, 2, 0.78, 0.27, 0.08, 0.22],
        [0, 1, 0.51, 0.49, 0.97, 0.95],
        [2, 2, 0.71, 0.61, 0.43, 0.05],
        [2, 0, 0.23, 0.57, 0.37, 0.71],
        [2, 1, 0.23, 0.57, 0.37, 0.71],
        [2, 1, 0.93, 0.14, 0.14, 0.28],
    ]
)


def log_softmax(x):
    return x - np.log(np.exp(x).sum(-1, keepdims=True))


def split(head):
    """From [image][channel][anchor] to the bins of each side, the distances and the class logits."""
    rows = head.transpose(0, 2, 1)
    bins = rows[..., :-CLASSES].reshape(*rows.shape[:2], 4, -1)
    distances = bins[..., 0] if bins.shape[-1] == 1 else np.exp(log_softmax(bins)) @ np.arange(bins.shape[-1])
    return bins, distances, rows[..., -CLASSES:]


def corners(distances):
    return np.concatenate([POINTS - distances[..., :2] * STRIDE, POINTS + distances[..., 2:] * STRIDE], -1)


def ciou(a, b, alpha=None):
    """Of boxes given by their corners. Also returns the aspect term's weight, which may be held fixed."""
    (wa, ha), (wb, hb) = ((x[..., 2] - x[..., 0], x[..., 3] - x[..., 1] + EPSILON) for x in (a, b))
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(-1)
    iou = shared / (wa * ha + wb * hb - shared + EPSILON)
    diagonal = ((np.maximum(a[..., 2:], b[..., 2:]) - np.minimum(a[..., :2], b[..., :2])) ** 2).sum(-1)
    distance = ((a[..., :2] + a[..., 2:] - b[..., :2] - b[..., 2:]) ** 2).sum(-1) / 4
    v = 4 / np.pi**2 * (np.arctan(wa / ha) - np.arctan(wb / hb)) ** 2
    alpha = v / (1 - iou + v + EPSILON) if alpha is None else alpha
    return iou - distance / (diagonal + EPSILON) - alpha * v, alpha


def labels_of(image):
    rows = TRUTH[TRUTH[:, 0] == image]
    centers, sizes = np.split(rows[:, 2:] * SIZE, 2, 1)
    return rows[:, 1].astype(int), centers, sizes, np.hstack([centers - sizes / 2, centers + sizes / 2])


def assign(head, one_to_one):
    """Rows of image, anchor, label and target score."""
    _, distances, logits = split(head)
    for image in np.unique(TRUTH[:, 0]).astype(int):
        classes, centers, sizes, boxes = labels_of(image)
        inside = (abs(POINTS - centers[:, None]) < np.maximum(sizes, 16)[:, None] / 2).all(-1)
        u = inside * ciou(boxes[:, None], corners(distances[image]))[0].clip(0)
        m = np.sqrt(1 / (1 + np.exp(-logits[image].T[classes]))) * u**6
        claims = ((-m).argsort(1, kind="stable").argsort(1) < (7 if one_to_one else 10)) & (m > 0)
        numbers = np.arange(len(classes))[:, None]
        owned = np.where(claims.sum(0) > 1, numbers == u.argmax(0), claims)
        if one_to_one:
            owned &= np.arange(len(POINTS)) == (m * owned).argmax(1)[:, None]
        q = m * owned * (u * owned).max(1, keepdims=True) / ((m * owned).max(1, keepdims=True) + 1e-9)
        yield from ([int(image), int(anchor), int(label), q[label, anchor]] for anchor, label in np.argwhere(q.T > 0))


def loss_of(start, assigned):
    """A function from the head to its three terms, with all that has no gradient held as it is at `start`."""
    image, anchor, label, q = (np.array(column) for column in zip(*assigned, strict=True))
    classes, boxes = (np.array([labels_of(i)[k][n] for i, n in zip(image, label, strict=True)]) for k in (0, 3))
    targets = np.zeros((IMAGES, len(POINTS), CLASSES))
    targets[image, anchor, classes] = q
    true = np.hstack([POINTS[anchor] - boxes[:, :2], boxes[:, 2:] - POINTS[anchor]]) / STRIDE[anchor]
    alpha = ciou(corners(split(start)[1])[image, anchor], boxes)[1]

    def terms(head):
        bins, distances, logits = split(head)
        box = q @ (1 - ciou(corners(distances)[image, anchor], boxes, alpha)[0])
        cls = (np.logaddexp(0, logits) - logits * targets).sum()
        if bins.shape[-1] == 1:
            sides = abs(distances[image, anchor] - true) * STRIDE[anchor] / SIZE
        else:
            t = true.clip(0, 14.99)
            j = t.astype(int)
            low, high = (np.take_along_axis(log_softmax(bins[image, anchor]), j[..., None] + k, -1) for k in (0, 1))
            sides = -(j + 1 - t) * low[..., 0] - (t - j) * high[..., 0]
        return np.array([7.5 * box, 0.5 * cls, 1.5 * q @ sides.mean(1)]) / max(q.sum(), 1)

    return terms


def gradient_of(terms, head, step=1e-5):
    gradient = np.zeros_like(head)
    for place in np.ndindex(head.shape):
        move = np.zeros_like(head)
        move[place] = step
        gradient[place] = (terms(head + move) - terms(head - move)).sum() / (2 * step)
    return gradient


def decode(head):
    _, distances, logits = split(head)
    low, high = np.split(corners(distances), 2, -1)
    return np.concatenate([(low + high) / 2, high - low, 1 / (1 + np.exp(-logits))], -1).transpose(0, 2, 1)


def draw_head(random, reg_max):
    """In 32nds and below 8, which both 16-bit types hold exactly. Some plain distances are negative."""
    shape = (IMAGES, 4, reg_max, len(POINTS))
    slope = np.arange(reg_max)[:, None] * -0.5
    boxes = random.normal(1.5, 1, shape) if reg_max == 1 else random.normal(3, 1.2, shape) + slope
    logits = random.normal(-2, 2, (IMAGES, CLASSES, len(POINTS)))
    head = np.concatenate([boxes.reshape(IMAGES, -1, len(POINTS)), logits], 1)
    return (np.round(head * 32) / 32).clip(-7.5, 7.5)


def write_case(name, reg_max, shares):
    folder = Path(__file__).with_name(name)
    folder.mkdir(exist_ok=True)
    random = np.random.default_rng(1)
    expected = {"truth": TRUTH.tolist()}
    for suffix, share in shares.items():
        head = draw_head(random, reg_max)
        assigned = list(assign(head, suffix == "_one2one"))
        terms = loss_of(head, assigned)
        expected["assigned" + suffix] = assigned
        expected["loss" + suffix] = dict(zip(("box", "cls", "distance"), terms(head), strict=True))
        arrays = {"head": head, "head_grad": share * IMAGES * gradient_of(terms, head), "decoded": decode(head)}
        for stem, array in arrays.items():
            np.save(folder / f"{stem}{suffix}.npy", np.ascontiguousarray(array, "<f4"))
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_case("anchor_free_dfl", 16, {"": 1})
    write_case("anchor_free_one2one", 1, {"": 0.8, "_one2one": 0.2})
