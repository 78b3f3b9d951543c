"""How long calibrating and a calibrated export take, beside llama-imatrix and llama-quantize."""

from bench.exports import row_for
from bench.harness import Context, cost_of, print_table
from support.programs import CLI


def measure(context: Context) -> None:
    own, theirs, output = (context.scratch / name for name in ("own", "theirs.gguf", "output.gguf"))
    text = context.fixtures / "calibration.txt"
    large = context.generate("1B", layers=18, width=2048, mlp_width=5632, vocabulary=32000)
    rows = []
    for title, model, chunks in (("SmolLM2-135M", context.gguf("smollm2"), 16), ("1.06 B weights", large, 4)):
        words = ["calibrate", model, "--text", text, "--chunks", chunks, "--no-cache", "-o", own]
        ours = cost_of(CLI, *words, repeats=1, writes=own)
        words = ["-m", model, "-f", text, "-c", 512, "--chunks", chunks, "--no-ppl", "-o", theirs]
        rows.append(
            row_for(
                f"{title} on {512 * chunks:,} tokens; llama-imatrix",
                ours,
                cost_of("llama-imatrix", *words, repeats=1, writes=theirs),
            )
        )
    ours = cost_of(CLI, "export", large, "--calibration", own, "--set", "*=Q4_K", "-o", output, writes=output)
    peer = cost_of("llama-quantize", "--imatrix", theirs, "--pure", large, output, "Q4_K", repeats=1, writes=output)
    rows.append(row_for("1.06 B weights to Q4_K; llama-quantize with the matrix", ours, peer))
    large.unlink()
    print_table("Calibrating and a calibrated export, all cores", ["Work; peer", "Tierscope", "Peer", "Speed"], rows)
