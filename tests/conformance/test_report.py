"""The HTML report, and what `inspect` says of a graph's weights."""

import re
import shlex
import shutil
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest
from checks import refusal
from gguf_models import weights, write, write_llama
from onnx_models import parse, saved

from support.programs import CLI, run, tierscope

HOSTILE = "<img src=x onerror=alert(1)>&amp;\"'</title></svg><script>alert(2)</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts, self.current = set(), set(), {}, None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}
        self.current = tag

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.current, []).append(data)


def report(model, folder, *flags):
    tierscope("report", model, *flags, "-o", folder / "report.html", "--force")
    return Page((folder / "report.html").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "mix",
    [
        [],
        ["--preset", "Q3_K_M", "--set", "blk.1.attn_*=Q8_0"],
        ["--set", "blk.[01].ffn_up.weight=Q2_K"],
        ["--fit", "3.5bpw"],
        ["--plan", "fitted.json"],
    ],
    ids=["usual", "preset and pins", "pins alone", "fit", "plan"],
)
def test_the_command_in_a_report_writes_the_same_file(tmp_path, monkeypatch, mix):
    monkeypatch.chdir(tmp_path)
    model = write_llama(tmp_path / "my model.gguf", layers=6)
    tierscope("plan", model, "--fit", "4.1bpw", "-o", "fitted.json")
    page = report(model, tmp_path, *mix)
    [command] = page.texts["pre"]
    assert str(tmp_path) not in (tmp_path / "report.html").read_text(encoding="utf-8")
    run(CLI, *shlex.split(command)[1:], "-o", "theirs.gguf")
    tierscope("export", model, *mix, "-o", "ours.gguf")
    assert (tmp_path / "theirs.gguf").read_bytes() == (tmp_path / "ours.gguf").read_bytes()


def test_the_command_holds_for_an_onnx_plan_with_options(real, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(real / "minilm", "minilm")
    tierscope("plan", "minilm", "--fit", "17MB", "--block-size", "64", "--compute", "fp16", "-o", "plan.json")
    [command] = report("minilm", tmp_path, "--plan", "plan.json").texts["pre"]
    run(CLI, *shlex.split(command)[1:], "-o", "theirs.onnx")
    tierscope("export", "minilm", "--plan", "plan.json", "-o", "ours.onnx")
    assert (tmp_path / "theirs.onnx").read_bytes() == (tmp_path / "ours.onnx").read_bytes()


def test_names_stay_text_in_chromium_and_nothing_is_fetched(tmp_path):
    names = [f"blk.{layer}.{HOSTILE}{part}.weight" for layer in range(3) for part in "ab"]
    tensors = {name: weights(64, 256, seed=seed).astype(np.float16) for seed, name in enumerate(names)}
    model = write(tmp_path / "<b>&.gguf", tensors, architecture="<i>")
    report(model, tmp_path, "--set", "blk.0.*=Q8_0")
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    page = Page(run("chromium", *flags, (tmp_path / "report.html").as_uri()).stdout)
    assert not page.tags & {"script", "img", "b", "i", "link", "a", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert page.texts["h1"] == ["<b>&.gguf"]
    assert set(names) <= set(page.texts["td"])
    assert page.texts["h2"][:1] == ["Overview"]


def test_findings_name_what_was_planted(tmp_path):
    tensors = {
        f"blk.{layer}.attn_v.weight": np.random.default_rng(layer).normal(0, 0.02, (256, 256)) for layer in range(30)
    }
    tensors["blk.7.attn_v.weight"][:, 19] *= 12
    tensors["blk.21.attn_v.weight"] = np.random.default_rng(0).standard_t(3, (256, 256)) * 0.02
    model = write(tmp_path / "model.gguf", {name: values.astype(np.float16) for name, values in tensors.items()})
    cells = report(model, tmp_path).texts["td"]
    reasons = {cells[at]: cells[at + 3] for at in (0, 4)}
    assert re.match(r"Column 19 is an outlier \(1[123]\u00d7", reasons["blk.7.attn_v.weight"])
    assert reasons["blk.21.attn_v.weight"].startswith("It has heavy tails")
    assert not set(reasons) & set(cells[40:80])


def test_a_report_replaces_nothing_unasked(tmp_path):
    model = write_llama(tmp_path / "model.gguf")
    (tmp_path / "mine.html").write_text("mine")
    assert "--force" in refusal("report", model, "-o", tmp_path / "mine.html")
    assert "never written to" in refusal("report", model, "-o", model, "--force")
    assert "requires --calibrate or --score" in refusal("report", model, "--chunks", "2", "-o", "x.html", status=2)
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_a_convolutional_network_has_a_column_for_each_block(tmp_path):
    blocks = [f"{stage}.layers.{block}" for stage, count in enumerate((3, 4, 6, 3)) for block in range(count)]
    names = [f"stages.{block}.layer.{part}.convolution.weight" for block in blocks for part in range(3)]
    nodes = " ".join(f"v{n + 1} = Conv(v{n}, w{n})" for n in range(len(names)))
    model = parse(f"g (float[1, 32, 4, 4] v0) => (float[1, 32, 4, 4] v{len(names)}) {{ {nodes} }}")
    for node, name in zip(model.graph.node, names, strict=True):
        node.input[1] = name
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights(32, 32, 1, 1), name))
    report(saved(model, tmp_path / "net.onnx"), tmp_path)
    picture = re.search("<svg.*?</svg>", (tmp_path / "report.html").read_text(encoding="utf-8"), re.S)[0]
    cells = [cell for cell in ElementTree.fromstring(picture).findall("{*}rect") if len(cell)][: len(names)]
    assert [len({cell.get(axis) for cell in cells}) for axis in "xy"] == [16, 3]


def test_each_weight_has_its_own_label_its_true_role_and_its_operators(tmp_path):
    model = parse(
        """g (float[5, 1, 64] x, float[1, 64] voice) => (float[5, 1, 1, 64] y, float[1, 64] z) {
            y = LSTM<hidden_size = 64>(x, w, r, b)
            turned = Transpose(style)
            s = MatMul(voice, turned)
            t = MatMul(s, first)
            u = MatMul(t, second)
            z = Gemm(u, head)
        }"""
    )
    shapes = {"w": (1, 256, 64), "r": (1, 256, 64), "b": (1, 512)}
    shapes |= dict.fromkeys(("style", "first", "second", "head"), (64, 64))
    names = {key: f"onnx::Op_{number}" for number, key in enumerate(shapes)}
    names |= {"style": "decoder.resblocks.0.adain1.0.fc.weight", "head": "fc.weight"}
    for node, name in zip(model.graph.node, ["/shared/LSTM", "", "", "/twin/MatMul", "/twin/MatMul", ""], strict=True):
        node.name = name
        node.input[:] = [names.get(each, each) for each in node.input]
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(weights(*shape, seed=seed), names[key])
        for seed, (key, shape) in enumerate(shapes.items())
    )
    tensors = tierscope("inspect", saved(model, tmp_path / "speech.onnx"))["tensors"]
    assert {tensor["label"]: (tensor["role"], tensor["operators"]) for tensor in tensors} == {
        "shared.LSTM.W": ("recurrent", ["LSTM"]),
        "shared.LSTM.R": ("recurrent", ["LSTM"]),
        "shared.LSTM.B": ("bias", ["LSTM"]),
        "decoder.resblocks.0.adain1.0.fc.weight": ("style", ["MatMul"]),
        "twin.weight": ("other", ["MatMul"]),
        "twin.weight#2": ("other", ["MatMul"]),
        "fc.weight": ("output head", ["Gemm"]),
    }


def test_a_packed_weight_is_read_by_the_operator_that_the_file_has(real, tmp_path):
    tierscope("export", real / "minilm", "--preset", "q4", "--runs-on", "gpu", "-o", tmp_path / "q4.onnx")
    for path, expected in [
        (real / "minilm/onnx/model_quantized.onnx", "MatMulInteger"),
        (tmp_path / "q4.onnx", "MatMulNBits"),
    ]:
        tensors = tierscope("inspect", path, "--tiers", "q8")["tensors"]
        assert {tuple(tensor["operators"]) for tensor in tensors if tensor["role"] == "MLP up"} == {(expected,)}
