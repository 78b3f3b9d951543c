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

const arrayTypes = { float32: Float32Array, int64: BigInt64Array, bool: Uint8Array };

async function feedsOf(inputs) {
    const feeds = {};
    for (const { name, url, type, shape } of inputs) {
        feeds[name] = new ort.Tensor(type, new arrayTypes[type](await (await fetch(url)).arrayBuffer()), shape);
    }
    return feeds;
}

/** Times two versions of a model by turns, each a list of graphs, and gives the second's time over the first's. */
async function runRace(versions, inputs) {
    const feeds = await Promise.all(inputs.map(feedsOf));
    const sessions = [[], []];
    for (const [side, urls] of versions.entries()) {
        for (const url of urls) {
            sessions[side].push(await ort.InferenceSession.create(url));
        }
    }
    const ratios = [];
    for (const start = performance.now(); ratios.length < 4 || performance.now() - start < 3000; ) {
        const times = [];
        for (const graphs of sessions) {
            const before = performance.now();
            for (const [number, session] of graphs.entries()) {
                await session.run(feeds[number]);
            }
            times.push(performance.now() - before);
        }
        ratios.push(times[1] / times[0]);
    }
    await Promise.all(sessions.flat().map((session) => session.release()));
    // The first round only warms up.
    return { ratio: ratios.slice(1).sort((a, b) => a - b)[(ratios.length - 1) >> 1] };
}

async function transcribe(folder, sound) {
    const recogniser = await transformers.pipeline("automatic-speech-recognition", folder);
    const { text } = await recogniser(new Float32Array(sound));
    await recogniser.dispose();
    return { text };
}

async function run({ line, folder, texts, newTokens, row, race, inputs: given, sound }) {
    if (race || sound) {
        return race ? runRace(race, given) : transcribe(folder, sound);
    }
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
