import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from mlpcli.spec.reader import parse_spec
from mlpcli.spec.schema import LayerSpec, Spec
from mlpcli.spec.training import TrainingSpec
from mlpcli.spec.writer import format_spec


@given(st.text(min_size=1).filter(str.strip))
@example("no")
@example("<<")
@example("a\ntarget: b # c")
def test_any_name_round_trips(name):
    spec = Spec(inputs=[name], layers=[LayerSpec(1)], training=TrainingSpec(target=name))
    text = format_spec(spec, {"inputs": "a comment", "target": "another"})
    assert parse_spec(text, "net") == spec
    assert yaml.safe_load(text)["inputs"] == [name]


def test_layers_take_one_line_and_comments_follow_their_keys():
    spec = Spec(inputs=2, layers=[LayerSpec(3, "relu", norm="batch")], training=TrainingSpec(ensemble=7))
    assert [" ".join(line.split()) for line in format_spec(spec, {"ensemble": "members"}).splitlines()] == [
        "inputs: 2",
        "layers:",
        "- {size: 3, activation: relu, norm: batch}",
        "training:",
        "ensemble: 7 # members",
    ]
