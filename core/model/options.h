#pragma once

#include "model/importance.h"

namespace tierscope {

enum class Compute : uint8_t { Fp32, Fp16 };

/// What a model is to be run on.
enum class Device : uint8_t { Any, Cpu, Gpu, Wasm, WebGpu };

enum class Activations : uint8_t {
    /// Floats or 8 bits, by the device.
    Automatic,
    Float,
    /// Rounded to 8 bits wherever that is faster, mostly with scales that each run finds.
    EightBit,
    /// Rounded to 8 bits with the calibration's scales.
    Static,
    /// The file asks for floats and keeps its weights packed, and a runtime may round them where it fuses nodes.
    Packed
};

/// How a plan's tensors are encoded, whatever their tiers.
struct PlanOptions {
    size_t blockSize = kDefaultBlockSize;
    Compute compute = Compute::Fp32;
    /// An importance matrix or a calibration.
    std::shared_ptr<const Importance> importance;
    Activations activations = Activations::Automatic;
    bool keepsProjector = true;
    Device device = Device::Any;

    bool operator==(const PlanOptions&) const = default;

    bool isForGpu() const { return device == Device::Gpu || device == Device::WebGpu; }
    bool isForCpu() const { return device == Device::Cpu || device == Device::Wasm; }
    /// Never Automatic.
    Activations activationsInForce() const;
    /// The arithmetic that suits the device. Only a calibration shows where fp16 would overflow.
    Compute usualCompute() const { return isForGpu() && hasRanges() ? Compute::Fp16 : Compute::Fp32; }

    bool isWeighted(size_t tensor) const { return importance && importance->covers(tensor); }
    bool hasFeedback(size_t tensor) const { return importance && importance->hasFeedback(tensor); }
    bool isCalibrated() const { return importance && importance->isCalibration(); }
    bool hasRanges() const { return importance && !importance->ranges().empty(); }
    std::span<const float> importanceRow(size_t tensor, size_t expert) const
    {
        return importance ? importance->row(tensor, expert) : std::span<const float>();
    }
};

/// One of the PlanOptions that is picked from a list. The command line, the window, reports and plan files know them
/// only through these, and a target says which of them it heeds.
struct Option {
    /// In plan files. The flag is the same with dashes.
    std::string_view key;
    std::string_view label;
    std::string_view sentence;
    /// As they are typed and saved.
    std::vector<std::string> choices;
    /// What the choices count, if they are numbers.
    std::string_view unit;
    size_t (*get)(const PlanOptions&);
    void (*set)(PlanOptions&, size_t choice);

    std::string flag() const;
    const std::string& valueIn(const PlanOptions& options) const { return choices[get(options)]; }
    /// Ignores letter case and the spaces around it.
    std::optional<size_t> findChoice(std::string_view text) const;
};

using Options = std::vector<const Option*>;
/// The choice that was made for some options.
using OptionChoices = std::vector<std::pair<const Option*, size_t>>;

const Option& deviceOption();
const Option& blockSizeOption();
const Option& computeOption();
const Option& activationsOption();
const Option& projectorOption();
const Options& allOptions();

/// Differs between any two that could encode a tensor differently.
std::string identityOf(const PlanOptions& options);

} // namespace tierscope
