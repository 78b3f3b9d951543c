// Runs each job that the test's server hands out, on the wasm back end, and posts back what the model gave.
import * as transformers from "/transformers/transformers.js";
import * as ort from "/runtime/ort.wasm.min.mjs";

const { env, AutoTokenizer } = transformers;
env.allowLocalModels = true;
env.allowRemoteModels = false;
env.useBrowserCache = false;
env.useWasmCache = false;
// The library has picked its wasm files by now. They are the same ones here, from this server.
const { wasm } = env.backends.onnx;
for (const [kind, url] of Object.entries(wasm.wasmPaths)) {
    wasm.wasmPaths[kind] = `${location.origin}/runtime/${url.split("/").pop()}`;
}

const AsyncFunction = (async () => {}).constructor;

/** Runs a load line as Tierscope printed it, with the library's exports in scope. */
function load(line) {
    return new AsyncFunction(...Object.keys(transformers), `return ${line};`)(...Object.values(transformers));
}

/** Runs a lone graph on one row of floats. */
async function runSession(line, row) {
    const session = await new AsyncFunction("ort", `return ${line};`)(ort);
    const { y } = await session.run({ x: new ort.Tensor("float32", row, [1, row.length]) });
    await session.release();
    return { row: Array.from(y.data) };
}

async function run({ line, folder, texts, newTokens, row }) {
    if (row) {
        return runSession(line, row);
    }
    const model = await load(line);
    const inputs = (await AutoTokenizer.from_pretrained(folder))(texts, { padding: true });
    const result = { devices: Object.values(model.sessions).map((session) => session.config.device) };
    for (const [name, tensor] of Object.entries(inputs)) {
        result[name] = tensor.tolist().map((row) => row.map(Number));
    }
    if (newTokens) {
        const tokens = await model.generate({ ...inputs, max_new_tokens: newTokens, do_sample: false });
        result.tokens = tokens.tolist()[0].map(Number);
    } else {
        result.states = (await model(inputs)).last_hidden_state.tolist();
    }
    await model.dispose();
    return result;
}

for (;;) {
    const job = await (await fetch("/job")).json();
    const result = await run(job).catch((error) => ({ error: String(error?.stack ?? error) }));
    await fetch("/result", { method: "POST", body: JSON.stringify(result) });
}
