#include "running/settings_dialog.h"

#include "base/text.h"
#include "common/widgets.h"
#include "running/cache_page.h"
#include "storage/settings.h"
#include "storage/store.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpressionValidator>
#include <QSettings>
#include <QStackedWidget>
#include <QTabBar>

namespace tierscope::ui {

RunPreferences RunPreferences::remembered()
{
    const QSettings settings;
    const auto speed = [&](const char* key) {
        const double least = settings.value(key).toDouble();
        return least > 0 ? std::optional(least) : std::nullopt;
    };
    return {static_cast<Orderings>(std::clamp(settings.value("run/orderings", 1).toInt(), 0, 3)),
            static_cast<Baseline>(std::clamp(settings.value("run/baseline").toInt(), 0, 2)),
            {speed("run/speedBudget"), speed("run/generationBudget")}};
}

SettingsDialog::SettingsDialog(QWidget* parent)
    : QDialog(parent)
    , m_orderings(named(
          new Choice({tr("One order"), tr("Every rotation"), tr("Every permutation"), tr("Rotations, calibrated")}),
          "orderings", tr("Orders of the options")))
    , m_baseline(named(
          new Choice({tr("The original, if it fits in memory"), tr("Always the original"), tr("Its 8-bit version")}),
          "baseline", tr("Baseline")))
    , m_speed(named(new QLineEdit, "speedBudget", tr("Least prompt tokens per second")))
    , m_generationSpeed(named(new QLineEdit, "generationBudget", tr("Least tokens generated per second")))
    , m_message(makeParagraph({}, Tone::Muted))
{
    setWindowTitle(tr("Settings"));
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(fontMetrics().averageCharWidth() * 92);
    auto* running = new QWidget;
    auto* form = new QFormLayout(running);
    form->setContentsMargins({});
    const auto shared = [this](const char* key, const QString& title, const QString& placeholder) {
        QLineEdit* field = m_shared[key] = named(new QLineEdit, key, title);
        field->setPlaceholderText(placeholder);
        field->setEnabled(false);
        return field;
    };
    const auto addField = [form](QWidget* field) { form->addRow(field->accessibleName(), field); };

    QLineEdit* folder = shared(kLlamaCppSetting, tr("llama.cpp folder"), tr("Found on PATH"));
    auto* browse = new QPushButton(tr("Choose…"));
    browse->setAutoDefault(false);
    auto* row = new QHBoxLayout;
    row->addWidget(folder);
    row->addWidget(browse);
    form->addRow(folder->accessibleName(), row);
    addField(shared(kLlamaArgumentsSetting, tr("Its arguments"), tr("Such as -ngl 99, or --rpc host:port")));
    addField(shared(kPythonSetting, tr("Python for ONNX"), tr("Tierscope's own, which it offers to make")));
    addField(m_baseline);
    addField(m_speed);
    addField(m_generationSpeed);
    addField(m_orderings);
    addField(shared(kInstructionSetting, tr("Before each question"), qs(kDefaultInstruction)));
    auto* buttons =
        named(new QDialogButtonBox(QDialogButtonBox::Save | QDialogButtonBox::Cancel), "settingsButtons", {});
    setLook(buttons->button(QDialogButtonBox::Save), Look::Primary);
    auto* tabs = named(new QTabBar, "settingsPages", tr("Pages of settings"));
    tabs->addTab(tr("Running models"));
    tabs->addTab(tr("Cache"));
    tabs->setDrawBase(false);
    tabs->setExpanding(false);
    auto* pages = new QStackedWidget;
    pages->addWidget(running);
    pages->addWidget(new CachePage(shared(kCacheLimitSetting, tr("Limit"), qs(formatBytes(store::kDefaultLimit)))));
    connect(tabs, &QTabBar::currentChanged, pages, &QStackedWidget::setCurrentIndex);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(16, 14, 16, 14);
    layout->setSpacing(10);
    for (QWidget* part : std::initializer_list<QWidget*>{tabs, pages, m_message, buttons})
        layout->addWidget(part, part == pages ? 1 : 0);

    const RunPreferences now = RunPreferences::remembered();
    m_orderings->setCurrentIndex(static_cast<int>(now.orderings));
    m_baseline->setCurrentIndex(static_cast<int>(now.baseline));
    for (const auto& [field, least] :
         {std::pair(m_speed, now.speedBudget.reading), std::pair(m_generationSpeed, now.speedBudget.generating)}) {
        field->setValidator(new QRegularExpressionValidator(QRegularExpression("[0-9]{0,9}"), field));
        field->setPlaceholderText(tr("No budget"));
        field->setText(least ? QString::number(*least, 'f', 0) : QString());
    }
    connect(browse, &QPushButton::clicked, this, [folder] { browseForFolder(*folder); });
    connect(buttons, &QDialogButtonBox::accepted, this, &SettingsDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    m_job.start(
        [fields = m_shared](const std::stop_token&) {
            std::map<QLineEdit*, std::string> values;
            for (const auto& [key, field] : fields)
                values[field] =
                    std::string_view(key) == kLlamaCppSetting ? readLlamaFolder().string() : readSetting(key);
            return values;
        },
        [folder](const std::map<QLineEdit*, std::string>& values) {
            for (const auto& [field, value] : values) {
                field->setText(qs(value));
                field->setEnabled(true);
            }
            folder->setFocus();
        },
        [this](const QString& message) { showFailure(message); });
}

void SettingsDialog::showFailure(const QString& message)
{
    m_message->setText(message);
    setTone(m_message, Tone::Failure);
}

void SettingsDialog::reject()
{
    if (!m_saving.isRunning())
        QDialog::reject();
}

void SettingsDialog::accept()
{
    if (m_saving.isRunning())
        return;
    QSettings().setValue("run/orderings", m_orderings->currentIndex());
    QSettings().setValue("run/baseline", m_baseline->currentIndex());
    QSettings().setValue("run/speedBudget", m_speed->text().toInt());
    QSettings().setValue("run/generationBudget", m_generationSpeed->text().toInt());
    std::map<const char*, std::string> values;
    for (const auto& [key, field] : m_shared) {
        if (field->isEnabled())
            values[key] = utf8Of(field->text().trimmed());
    }
    m_saving.start(
        [values](const std::stop_token&) {
            for (const auto& [key, value] : values) {
                if (readSetting(key) == value)
                    continue;
                if (std::string_view(key) == kCacheLimitSetting)
                    store::setLimit(value);
                else
                    writeSetting(key, value);
            }
            return true;
        },
        [this](bool) { QDialog::accept(); }, [this](const QString& message) { showFailure(message); });
}

} // namespace tierscope::ui
