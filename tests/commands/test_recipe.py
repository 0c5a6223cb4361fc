"""The training keys that Darknet lacks, and the ends before max_batches."""

import re
import shutil

import pytest
from training import BODY, conv, head, log_lines, scores, seen

NET = {"adamw": 1, "decay": 0.05, "learning_rate": 0.01, "policy": "sgdr", "ema_alpha": 0.99, "ema_final": 1}
PICTURES = {"mosaic": 1, "mosaic_bound": 1, "mosaic_share": 1, "zoom": 1.3, "min_visible": 0.3}
EXACT = {"exact_loss": 1, "iou_loss": "ciou", "iou_normalizer": 5, "ignore_thresh": 1, "objectness_smooth": 1}
HEAD = EXACT | {"scale_x_y": 2, "adjacent_cells": 1, "anchor_ratio": 4, "objectness_prior": 0.02}
LAST = "backup/net_last.weights"


def test_the_recipe_learns_and_what_is_scored_is_what_is_saved(project, device):
    project.pictures("train", 200, side=64)
    project.pictures("valid", 40, side=64)
    layers = conv(16, stride=2) + conv(32, stride=2) + conv(32) + conv(32) + head(anchors="10,10, 16,16", **HEAD)
    project.cfg(layers, 500, width=48, height=48, batch=8, hue=0.5, mosaic_until=0.8, **NET, **PICTURES)
    done = project.train(*device, "-map", "-mAP_epochs", 1000, "-iou_thresh", 0.85)
    score = re.search(r"mean_average_precision \S+ = (\S+)", done.stdout)[1]
    assert 0.5 < float(score) < 1 and "warning" not in done.stderr
    assert project.weights() == project.weights("best") and project.tags() == {"best", "last", "final"}
    assert f"= {score}," in project.run("map", "backup/net_final.weights", *device, "-iou_thresh", 0.85).stdout


def test_the_recipe_resumes_byte_for_byte_on_either_side_of_the_last_mosaic(project, hardware):
    layers = BODY + head(**HEAD, counters_per_class="1,2,3")
    keys = NET | PICTURES | {"rotate": 20, "flip_vertical": 1, "muon": 1, "mosaic_mixup": 0.5}
    project.data(saveweights=4)
    project.cfg(layers, 12, **keys)
    endless = log_lines(project.train(*hardware).stdout)
    project.cfg(layers, 12, mosaic_until=0.5, **keys)
    whole, expected = log_lines(project.train(*hardware).stdout), project.weights()
    assert whole[:6] == endless[:6] and whole[6] != endless[6]
    for start in 8, 4:
        rest = project.train(f"backup/net_{start}.weights", *hardware)
        assert log_lines(rest.stdout) == whole[start:] and "warning" not in rest.stderr
        assert project.weights() == expected


def test_an_echoed_run_resumes_byte_for_byte_without_the_cache(project, hardware):
    listed = project.folder / "train.txt"
    listed.write_text(listed.read_text() * 170)  # beyond 2000 images
    project.data(saveweights=4)
    project.cfg(**PICTURES)
    plain = project.trained(*hardware)
    project.cfg(data_echo=2, **PICTURES)
    expected = project.trained(*hardware)
    assert expected != plain
    rest = project.train("backup/net_4.weights", *hardware, "-cache", 0, "-threads", 3)
    assert project.weights() == expected
    assert ("on the GPU for echoing" in rest.stderr) == ("-nogpu" not in hardware)


def test_the_weights_are_the_average_and_the_state_has_the_live_ones(project):
    live = project.trained("-nogpu")[20:]
    project.cfg(ema_alpha=0.9, ema_final=1)
    assert project.trained("-nogpu")[20:] != live
    assert (project.backup / "net_final.state").read_bytes()[:-4].endswith(live)


def test_a_time_limit_ends_with_scored_final_weights_and_the_run_can_go_on(project, hardware):
    expected = project.trained(*hardware, "-map")
    shutil.rmtree(project.backup)
    done = project.train(*hardware, "-map", "-time_limit_sec", 1e-6)
    assert len(log_lines(done.stdout)) == len(scores(done.stdout)) == 1 and seen(project.weights()) == 4
    assert "The time limit" in done.stderr and "To resume" in done.stderr
    assert project.trained(LAST, *hardware, "-map", "-time_limit_sec", 1e6) == expected


def test_patience_counts_from_the_best_weights_also_across_a_resume(project):
    """A trained network whose head only decays scores best the first time, at iteration 100."""
    project.data(valid="train.txt", saveweights=200)
    project.cfg(max_batches=200, learning_rate=0.003)
    (project.folder / "trained.weights").write_bytes(project.trained("-nogpu"))
    project.cfg(BODY + head().replace("[yolo]", "stopbackward=1001\n[yolo]"), 1000, decay=0.05, learning_rate=0.02)
    whole = project.train("trained.weights", "-clear", "-nogpu", "-patience", 150)
    assert log_lines(whole.stdout)[-1].iteration == 300 and "No score since iteration 100" in whole.stderr
    assert [seen(project.weights(tag)) for tag in ("best", "final")] == [4 * 100, 4 * 300]
    expected = project.weights()
    assert project.trained("backup/net_200.weights", "-nogpu", "-patience", 150) == expected


def test_a_patience_below_the_time_between_scores_warns(project):
    warning = "-patience 30 counts iterations, and validations are 100 apart, so the first worse score ends the run"
    assert f"{warning}; 30 epochs are 90 iterations" in project.train("-nogpu", "-patience", 30).stderr
    assert "counts iterations" not in project.train("-nogpu", "-patience", 100).stderr


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"angle": -15}, "angle=-15: has no effect on a detector, as in Darknet; rotate=15 rotates its samples"),
        ({"mosaic": 1, "mosaic_share": 1, "mixup": 1}, "mixup=1: has no effect while mosaic_share=1"),
        ({"policy": "sgdr", "steps": 1, "scales": 0.1}, "steps=1: has no effect without policy=steps"),
        ({"policy": "sgdr", "learning_rate": 1e-6}, "lies below learning_rate_min=1e-05, so policy=sgdr raises it"),
        ({"adamw": 1, "momentum": 0.9}, "momentum=0.9: has no effect with adamw=1"),
        ({"adamw": 1, "decay": 0.2, "policy": "sgdr"}, None),
        ({"angle": 0, "mosaic": 1, "mosaic_share": 0.9, "mixup": 1}, None),
    ],
)
def test_keys_that_do_not_go_together_warn(project, keys, warning):
    project.cfg(max_batches=1, **keys)
    messages = project.train("-nogpu").stderr
    assert warning in messages if warning else "warning" not in messages


def test_adamws_decay_is_refused_without_it(project):
    project.cfg(max_batches=1, adamw=0, decay=0.2)
    assert "decay=0.2: without adamw=1 so much decay" in project.train("-nogpu", status=1).stderr


def test_a_key_in_the_wrong_section_is_told_its_place(project):
    project.cfg(BODY + head(flip=0), max_batches=1, jitter=0.3, stopbackward=1)
    line = (project.folder / "net.cfg").read_text().splitlines().index("[yolo]") + 1
    messages = project.train("-nogpu", status=1).stderr
    assert "flip=0: unknown key in [yolo]; it is a key of [net], at line 1; move it there\n" in messages
    assert "stopbackward=1: unknown key in [net]; it is a key of single layers" in messages
    assert f"jitter=0.3: unknown key in [net]; it is a key of [yolo], at line {line};" in messages


@pytest.mark.parametrize("value", ["true", 0.5])
def test_a_switch_is_0_or_1(project, value):
    project.cfg(mosaic=value, mosaic_share=1)
    messages = project.train("-nogpu", status=1).stderr
    assert f"mosaic={value}: this is a switch; write 1 for on or 0 for off" in messages and "warning" not in messages
