#include "common/widgets.h"
#include "platform/system.h"
#include "window/main_window.h"

#include <QApplication>
#include <QCommandLineParser>

#include <iostream>

namespace {

bool canOpenWindow()
{
    return tierscope::hasDisplay() || !qEnvironmentVariableIsEmpty("QT_QPA_PLATFORM");
}

} // namespace

int main(int count, char** words)
{
    tierscope::ui::prepareApplication();
    // Without a display, --help and --version must still work.
    const std::unique_ptr<QCoreApplication> application = canOpenWindow()
        ? std::make_unique<QApplication>(count, words)
        : std::make_unique<QCoreApplication>(count, words);
    QCommandLineParser parser;
    parser.setApplicationDescription("Shows a model's error at every quantisation tier, and exports any mix of them.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOption({"sample", "Open the built-in synthetic model."});
    parser.addPositionalArgument("MODEL | PLAN",
                                 "A GGUF, ONNX or safetensors file, a model's folder, ollama:NAME, or a saved plan.",
                                 "[MODEL | PLAN]");
    if (!parser.parse(QCoreApplication::arguments()) || parser.positionalArguments().size() > 1) {
        std::cerr << (parser.errorText().isEmpty() ? "Name one model or plan."
                                                   : tierscope::ui::utf8Of(parser.errorText()))
                  << '\n';
        return 2;
    }
    parser.process(*application);
    if (!canOpenWindow()) {
        std::cerr << "There is no display to open the window on; tierscope-cli does the same work without one.\n";
        return 1;
    }

    QGuiApplication::setDesktopFileName("tierscope");
    tierscope::ui::MainWindow window;
    window.show();
    if (!parser.positionalArguments().isEmpty())
        window.open(parser.positionalArguments().front());
    else if (parser.isSet("sample"))
        window.openSample();
    return QApplication::exec();
}
