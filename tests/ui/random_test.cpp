#include "tasks/thread_pool.h"
#include "ui/monkey.h"

#include <QDockWidget>

using namespace tierscope;
using namespace tierscope::testing;

/// TIERSCOPE_SEED and TIERSCOPE_STEPS choose another walk. Background work ends when it will, so the same seed gives
/// the same dice but not always the same path; a failure lists the last steps.
class RandomTest : public QObject {
    Q_OBJECT

    static int setting(const char* variable, int usual)
    {
        return qEnvironmentVariableIsSet(variable) ? qEnvironmentVariableIntValue(variable) : usual;
    }

    /// Copies, so that whatever is suggested beside a model is in a temporary folder too.
    static std::vector<std::filesystem::path> makeInputs()
    {
        std::vector<std::filesystem::path> inputs(3, smallModel("small.gguf"));
        const auto folder = scratchFolder();
        for (const char* seed : {"model.gguf", "gguf/varied", "onnx/tied", "onnx/twins", "onnx/nbits", "onnx/qdq",
                                 "importance/new", "importance/old", "recipe/items", "plan/plan"}) {
            const auto from = std::filesystem::path(TIERSCOPE_SEEDS) / seed;
            std::filesystem::copy_file(from, inputs.emplace_back(folder / from.filename()));
        }
        std::filesystem::copy(fixture("small-mixture"), inputs.emplace_back(folder / "mixture"));
        inputs.back() /= "model.safetensors";
        std::swap(inputs.back(), inputs[inputs.size() - 2]);
        return inputs;
    }

    void expect(bool holds, const char* what)
    {
        if (!holds && m_broken.isEmpty())
            m_broken = QString("Not so: %1. The last steps:\n%2").arg(what, m_monkey->lastSteps());
    }

    /// A document may end only with nothing on top of it, and with its work saved or given up.
    void watch(ui::Document& document)
    {
        if (m_watched == &document)
            return;
        m_watched = &document;
        ++m_documents;
        m_firstPlan = document.undoStack().index() == 0 ? std::optional(document.plan()) : std::nullopt;
        m_isAtRisk = !document.undoStack().isClean();
        const auto noteRisk = [this, &document] { m_isAtRisk = !document.undoStack().isClean(); };
        connect(&document.undoStack(), &QUndoStack::indexChanged, this, noteRisk);
        connect(&document.undoStack(), &QUndoStack::cleanChanged, this, noteRisk);
        connect(&document, &QObject::destroyed, this, [this] {
            if (!m_monkey)
                return;
            expect(!Driver::topmost(), "a document ends only when no dialog or menu is up");
            expect(!m_isAtRisk, "unsaved work ends only when it is discarded");
        });
    }

    void checkAfterAStep(Driver& user)
    {
        ui::Document& document = user.document();
        watch(document);
        const Model& model = document.model();
        const Plan& plan = document.plan();
        expect(user.window.isWindowModified() != document.undoStack().isClean(), "the title marks unsaved work");
        for (size_t index = 0; index < model.tensors().size(); ++index) {
            const Tier* tier = plan.tensors.at(index).tier;
            expect(!tier || model.target().offer(index, *tier, plan.options).isAvailable(),
                   "every tensor can take its planned tier");
            expect(document.outcome(index).bytes == outcomeOf(model, index, plan).bytes, "sizes follow the plan");
        }
        const QSize least = user.window.minimumSizeHint();
        expect(least.width() <= 1280, "the window fits a width of 1280");

        expect(least.height() <= 720, "the window fits a height of 720");
        expect(std::ranges::all_of(document.selection(), [&](size_t index) { return index < plan.tensors.size(); }),
               "the selection is of this model");
    }

    /// Lets everything end, and compares what the window shows with what is worked out afresh.
    void checkAtRest(Driver& user)
    {
        user.document().setEffort(Focus::Effort::Usual);
        // A load or a save that ends now may ask a question, in an event loop that the wait below never sees.
        QTimer dismisser;
        connect(&dismisser, &QTimer::timeout, [] {
            if (QWidget* top = Driver::topmost())
                top->close();
        });
        dismisser.start(10);
        Driver::waitFor(
            [&] {
                watch(user.document());
                return !Driver::topmost() && user.document().isPreviewCurrent() && !user.document().isAnalysing();
            },
            "the window to rest");
        ui::Document& document = user.document();
        const Model& model = document.model();
        const Plan plan = document.plan();
        expect(document.preview()->download == previewOf(model, plan).download, "the download is the plan's");
        for (size_t index = 0; document.stage() == AnalysisUpdate::Stage::Idle && index < plan.tensors.size();
             ++index) {
            for (const Tier* tier : model.tiers()) {
                const Cell* cell = document.cell(index, *tier);
                expect(cell && cell->offer.bytes == model.target().offer(index, *tier, plan.options).bytes,
                       "every cell is there, and is for the plan's options");
                expect(!cell || !cell->offer.codec || !model.tensors()[index].isDecodable() || cell->measurement,
                       "every cell has its figure");
            }
        }
        QUndoStack& history = document.undoStack();
        const int position = history.index();
        history.setIndex(0);
        expect(!m_firstPlan || document.plan() == *m_firstPlan, "undoing everything gives the plan that was opened");
        history.setIndex(position);
        expect(document.plan() == plan, "redoing it gives the plan back");
    }

    /// Each step queues the next before it acts, so the walk goes on inside any dialog's event loop.
    void walk(Driver& user, int steps)
    {
        bool isOver = false;
        const QObject walker;
        std::function<void()> step = [&] {
            // Even once it seems over, since one dialog's end may open another.
            QTimer::singleShot(1, &walker, step);
            const bool goesOn = steps-- > 0 && m_broken.isEmpty();
            QWidget* top = Driver::topmost();
            isOver = !goesOn && !top;
            if (isOver)
                return;
            checkAfterAStep(user);
            if (goesOn)
                m_monkey->step();
            else
                top->close();
        };
        step();
        while (!isOver) {
            QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
            QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        }
    }

    Monkey* m_monkey = nullptr;
    QPointer<ui::Document> m_watched;
    std::optional<Plan> m_firstPlan;
    bool m_isAtRisk = false;
    int m_documents = 0;
    QString m_broken;

private slots:
    void theWindowSurvivesARandomUser()
    {
        const int seed = setting("TIERSCOPE_SEED", 1);
        const int steps = setting("TIERSCOPE_STEPS", 3000);
        qInfo("TIERSCOPE_SEED=%d TIERSCOPE_STEPS=%d", seed, steps);
        // Qt's own complaints about how it is used start with the name of a class.
        QTest::failOnWarning(QRegularExpression("^Q[A-Z]"));
        // Without llama.cpp and Python, whatever would run a model fails at once.
        qputenv("PATH", "");
        // Nor does a name that it types reach the Hub, or a click the user's own models.
        qputenv("HF_HUB_OFFLINE", "1");
        qputenv("OLLAMA_MODELS", scratchFolder().string().c_str());
        const auto folder = scratchFolder();
        std::filesystem::current_path(folder);
        const std::vector<std::filesystem::path> inputs = makeInputs();
        std::vector<std::string> contents(inputs.size());
        std::ranges::transform(inputs, contents.begin(), contentsOf);
        {
            Driver user;
            Monkey monkey(user, static_cast<uint32_t>(seed), folder, inputs);
            monkey.onDiscard = [this] { m_isAtRisk = false; };
            m_monkey = &monkey;
            const auto forget = qScopeGuard([this] { m_monkey = nullptr; });
            user.open(inputs.front());
            constexpr int round = 150;
            for (int done = 0; done < steps && m_broken.isEmpty(); done += round) {
                // It closes docks far more often than it finds the menu that brings them back.
                for (QDockWidget* dock : user.window.findChildren<QDockWidget*>())
                    dock->show();
                walk(user, round);
                checkAtRest(user);
            }
        }
        QVERIFY2(m_broken.isEmpty(), qPrintable(m_broken));
        waitForPool();
        // The last is a plan, which Save may replace.
        for (size_t input = 0; input + 1 < inputs.size(); ++input)
            QVERIFY2(contentsOf(inputs[input]) == contents[input], inputs[input].string().c_str());
        int written = 0;
        for (const auto& file : std::filesystem::recursive_directory_iterator(folder)) {
            QVERIFY2(file.path().extension() != ".partial", file.path().string().c_str());
            ++written;
        }
        qInfo("It opened %d documents and left %d files.", m_documents, written);
        QVERIFY(steps < 3000 || (m_documents > 3 && written > 3));
    }
};

TIERSCOPE_SUITE("random", RandomTest);
#include "random_test.moc"
