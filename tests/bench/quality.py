"""KL divergence of our files and llama-quantize's, with the same type for every tensor."""

from gguf import GGUFReader

from bench.harness import Context, print_table
from support.programs import divergence, run, settings, tierscope, write_baseline

CHUNKS = 8


def measure(context: Context) -> None:
    rows = []
    baseline, theirs, ours = (context.scratch / name for name in ("baseline.kld", "theirs.gguf", "ours.gguf"))
    for name in ("gpt2", "smollm2"):
        write_baseline(context.gguf(name), context.fixtures / "held-out.txt", baseline, CHUNKS)
        for preset in ("Q4_K_M", "Q3_K_M", "IQ4_XS"):
            for steering in ([], ["--imatrix", context.importance(name)]):
                run("llama-quantize", *steering, context.gguf(name), theirs, preset)
                types = {tensor.name: tensor.tensor_type.name for tensor in GGUFReader(theirs).tensors}
                tierscope("export", context.gguf(name), *steering, *settings(types), "-o", ours, "--force")
                peer, own = divergence(theirs, baseline), divergence(ours, baseline)
                figures = [f"{each.mean:.4f} ± {each.error:.4f}" for each in (peer, own)]
                steered = "yes" if steering else "no"
                rows.append([name, preset, steered, *figures, f"{own.mean / peer.mean:.2f}"])
    header = ["Model", "Types of", "Importance", "llama-quantize", "Tierscope", "Ratio"]
    print_table("KL divergence from the F16 model", header, rows)
