#include "panels/options_panel.h"

#include "common/widgets.h"
#include "running/calibration_panel.h"

#include <QVBoxLayout>

namespace tierscope::ui {

OptionsPanel::OptionsPanel(Document& document)
    : m_document(document)
{
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(12, 4, 12, 6);
    layout->setSpacing(4);
    for (const Option* option : document.model().target().traits().options) {
        // The goal bar has that one.
        if (option != &deviceOption())
            layout->addLayout(makeOptionRow(*option));
    }
    layout->addWidget(new CalibrationPanel(document), 1);
    connect(&document, &Document::planChanged, this, &OptionsPanel::refresh);
    refresh();
}

QLayout* OptionsPanel::makeOptionRow(const Option& option)
{
    auto* choice = named(new Choice, std::string(option.key).c_str(), qs(option.label));
    for (const std::string& value : option.choices)
        choice->addItem((qs(value) + ' ' + qs(option.unit)).trimmed());
    choice->setToolTip(plainTooltip(qs(option.sentence)));
    connect(choice, &QComboBox::activated, this, [this, &option](int index) {
        PlanOptions options = m_document.plan().options;
        option.set(options, static_cast<size_t>(index));
        m_document.setOptions(tr("Change the %1").arg(qs(option.label).toLower()), options);
    });
    m_choices.emplace_back(&option, choice);
    auto* row = new QHBoxLayout;
    row->addWidget(makeLabel(qs(option.label), Tone::Heading), 1);
    row->addWidget(choice);
    return row;
}

void OptionsPanel::refresh()
{
    const PlanOptions& options = m_document.plan().options;
    for (const auto& [option, choice] : m_choices)
        choice->setCurrentIndex(static_cast<int>(option->get(options)));
}

} // namespace tierscope::ui
