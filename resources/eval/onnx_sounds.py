"""Sound as a model's input, by the rules of transformers' feature extractors."""

from pathlib import Path
from typing import Any

import numpy as np
from onnx_jobs import Array, Job, Refusal, preparation_of

# Whisper hears no more at a time.
MOST_SECONDS = 30
# Slaney's mel scale is linear up to 1 kHz, which is 15 mels, and takes 27 more to reach 6.4 kHz.
KNEE_HERTZ, KNEE_MELS, LOG_STEP = 1000, 15, np.log(6.4) / 27


def mel_filters(bands: int, window: int, rate: int) -> Array:
    """Triangles of equal area up to 8 kHz, as a matrix from a spectrum's bins to the bands."""
    mels = np.linspace(0, KNEE_MELS + np.log(8000 / KNEE_HERTZ) / LOG_STEP, bands + 2)
    edges = KNEE_HERTZ * np.where(mels < KNEE_MELS, mels / KNEE_MELS, np.exp(LOG_STEP * (mels - KNEE_MELS)))
    hertz = np.fft.rfftfreq(window, 1 / rate)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(hertz, each, [0, 2 / (each[2] - each[0]), 0]) for each in corners])


def mel_power(wave: Array, window: int, hop: int, bands: int, rate: int) -> Array:
    """A row for each band."""
    frames = np.lib.stride_tricks.sliding_window_view(wave, window)[::hop]
    power = np.abs(np.fft.rfft(frames * np.hanning(window + 1)[:-1])) ** 2
    # A matrix product would leave BLAS's threads spinning beside the model's.
    return np.asarray(np.einsum("bf,tf->bt", mel_filters(bands, window, rate), power))


class Sounds:
    def __init__(self, job: Job, declared: Any) -> None:
        self.config = preparation_of(job, "feature_extractor")
        self.rate = int(job["preparation"]["sample_rate"] or self.config.get("sampling_rate", 0))
        kind = self.config.get("feature_extractor_type", "")
        self.is_whisper = kind.startswith("Whisper")
        self.rank = len(declared.shape)
        self.was_cut = False
        if not self.rate:
            raise Refusal("there is no preprocessor_config.json beside it", "sample rate")
        takes_wave = self.config.get("feature_size", 1) == 1 and "num_mel_bins" not in self.config
        if not self.is_whisper and not (takes_wave and (self.rank <= 2 or declared.shape[1] == 1)):
            raise Refusal(f"its input {declared.name} is neither a waveform nor Whisper's spectrogram", "arrays")

    def load(self, path: Path) -> Array:
        import soundfile
        import soxr

        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            wave = file.read(MOST_SECONDS * file.samplerate, "float32", always_2d=True).mean(axis=1)
            self.was_cut |= file.frames > MOST_SECONDS * file.samplerate
            wave = wave if file.samplerate == self.rate else soxr.resample(wave, file.samplerate, self.rate)
        if len(wave) < self.rate / 20 or not np.isfinite(wave).all():
            raise ValueError("it holds no sound")
        if self.is_whisper:
            return self.spectrogram(wave)[None]
        if self.config.get("do_normalize", bool(self.config)):
            wave = (wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)
        return np.asarray(wave.reshape(*[1] * (self.rank - 1), -1))

    def spectrogram(self, wave: Array) -> Array:
        window, hop = self.config.get("n_fft", 400), self.config.get("hop_length", 160)
        length = self.config.get("chunk_length", MOST_SECONDS) * self.rate
        padded = np.pad(np.pad(wave[:length], (0, max(length - len(wave), 0))), window // 2, "reflect")
        power = mel_power(padded, window, hop, self.config.get("feature_size", 80), self.rate)
        levels = np.log10(power[:, :-1].clip(1e-10))
        return np.asarray((levels.clip(levels.max() - 8) + 4) / 4)
