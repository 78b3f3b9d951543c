#include "panels/download_panel.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "report/plan_report.h"

#include <QGridLayout>
#include <QHeaderView>
#include <QSettings>
#include <QTreeWidget>

namespace tierscope::ui {
namespace {

QTreeWidget* makeSizeList(const char* name, const QString& title)
{
    auto* list = named(new QTreeWidget, name, title);
    list->setColumnCount(2);
    list->setHeaderHidden(true);
    list->setRootIsDecorated(false);
    list->setSelectionMode(QAbstractItemView::NoSelection);
    list->setTextElideMode(Qt::ElideMiddle);
    list->setIconSize({12, 12});
    list->header()->setStretchLastSection(false);
    list->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    list->header()->setSectionResizeMode(1, QHeaderView::ResizeToContents);
    return list;
}

QTreeWidgetItem* addLine(QTreeWidget* list, const QString& name, const QString& value)
{
    auto* item = new QTreeWidgetItem(list, {name, value});
    item->setTextAlignment(1, Qt::AlignRight | Qt::AlignVCenter);
    item->setToolTip(0, plainTooltip(name));
    item->setSizeHint(0, {0, list->fontMetrics().height() + 2});
    return item;
}

QTreeWidgetItem* addSize(QTreeWidget* list, const QString& name, uint64_t bytes)
{
    QTreeWidgetItem* item = addLine(list, name, qs(formatBytes(bytes)));
    item->setToolTip(1, exactBytes(bytes));
    return item;
}

QString durationText(double seconds)
{
    if (seconds >= 5400)
        return QObject::tr("%1 h").arg(seconds / 3600, 0, 'f', 1);
    return seconds >= 90 ? QObject::tr("%1 min").arg(seconds / 60, 0, 'f', 0)
                         : QObject::tr("%1 s").arg(seconds, 0, 'f', seconds < 10 ? 1 : 0);
}

/// A choice among numbers, remembered between runs.
QComboBox* makeNumberChoice(const char* name, const QString& spoken, const QString& pattern,
                            std::initializer_list<int> numbers, int usual)
{
    auto* choice = named(new Choice, name, spoken);
    setLook(choice, Look::Compact);
    for (const int number : numbers)
        choice->addItem(pattern.arg(QLocale(QLocale::English).toString(number)), number);
    choice->setCurrentIndex(std::max(choice->findData(QSettings().value(name, usual).toInt()), 0));
    QObject::connect(choice, &QComboBox::activated, choice,
                     [choice, name] { QSettings().setValue(name, choice->currentData()); });
    return choice;
}

} // namespace

DownloadPanel::DownloadPanel(Document& document)
    : m_document(document)
    , m_speed(makeNumberChoice("lineSpeed", tr("Line speed"), tr("%1 Mbit/s"), {5, 10, 25, 50, 100, 250, 1000}, 50))
    , m_placement(new PlacementButton(document.model(), "memoryPlacement"))
    , m_files(makeSizeList("fileSizes", tr("Files")))
    , m_tiers(makeSizeList("tierSizes", tr("By tier")))
    , m_roles(makeSizeList("roleSizes", tr("By role")))
    , m_presets(makeSizeList("presetSizes", tr("Presets")))
    , m_memory(makeSizeList("memorySizes", tr("Memory")))
    , m_runtime(named(makeParagraph({}, Tone::Muted), "runtimeNeeds", tr("Runtime")))
{
    auto* layout = new QGridLayout(this);
    layout->setContentsMargins(10, 4, 10, 0);
    layout->setHorizontalSpacing(18);
    layout->setVerticalSpacing(2);
    const std::array<std::pair<QTreeWidget*, QWidget*>, 5> columns{
        {{m_files, m_speed}, {m_tiers, nullptr}, {m_roles, nullptr}, {m_presets, nullptr}, {m_memory, m_placement}}};
    int column = 0;
    for (const auto& [list, choice] : columns) {
        auto* heading = new QHBoxLayout;
        heading->addWidget(makeLabel(list->accessibleName(), Tone::Heading), 1);
        if (choice)
            heading->addWidget(choice);
        layout->addLayout(heading, 0, column);
        layout->addWidget(list, 1, column);
        layout->setColumnStretch(column++, choice || list == m_roles ? 3 : 2);
    }
    m_runtime->setContentsMargins(0, 2, 0, 4);
    layout->addWidget(m_runtime, 2, 0, 1, column);
    layout->setRowStretch(1, 1);
    setLook(m_placement, Look::Compact);
    m_placement->setHidden(!document.model().target().traits().takesPlacement);
    m_placement->setPlacement(
        {std::clamp<uint64_t>(QSettings().value("contextLength", 4096).toULongLong(), 1, kLongestContext)});
    connect(m_speed, &QComboBox::activated, this, &DownloadPanel::refresh);
    connect(m_placement, &PlacementButton::chosen, this, [this] {
        QSettings().setValue("contextLength", static_cast<qulonglong>(m_placement->placement().contextTokens));
        Plan plan = m_document.plan();
        plan.placement = m_placement->placement();
        m_document.edit(tr("Change how it is loaded"), std::move(plan));
    });
    connect(&document, &Document::previewChanged, this, &DownloadPanel::refresh);
}

void DownloadPanel::showEvent(QShowEvent* /*event*/)
{
    refresh();
}

void DownloadPanel::refresh()
{
    const Preview* preview = m_document.preview();
    if (!preview || !isVisible())
        return;
    const Model& model = m_document.model();
    for (QTreeWidget* list : {m_files, m_tiers, m_roles, m_memory})
        list->clear();
    for (const FileSize& file : preview->downloadedFiles())
        addSize(m_files, pathText(file.path.filename()), file.bytes);
    m_runtime->setVisible(preview->runtime.has_value());
    if (const std::optional<RuntimeDownload>& runtime = preview->runtime)
        m_runtime->setText(tr("A browser also downloads the runtime: %1 (%2). %3")
                               .arg(qs(formatBytes(runtime->bytes)), qs(runtime->name), qs(describeNeeds(*runtime))));
    const QFont strong = scaledFont(font(), 1, QFont::DemiBold);
    addLine(m_files, tr("Time to download"),
            durationText(static_cast<double>(preview->download) * 8e-6 / m_speed->currentData().toDouble()))
        ->setFont(1, strong);
    for (const TierShare& share : preview->shares)
        addSize(m_tiers, qs(share.name), share.bytes)->setIcon(0, swatch(colourOf(share.tier)));

    std::map<Role, uint64_t> byRole;
    for (size_t index = 0; index < model.tensors().size(); ++index)
        byRole[model.tensors()[index].role] += m_document.outcome(index).bytes;
    std::vector<std::pair<Role, uint64_t>> roles(byRole.begin(), byRole.end());
    std::ranges::stable_sort(roles, std::greater(), &std::pair<Role, uint64_t>::second);
    for (const auto& [role, bytes] : roles)
        addSize(m_roles, capitalised(qs(roleName(role))), bytes);

    showMemory();
    weighPresets();
}

void DownloadPanel::showMemory()
{
    const Target& target = m_document.model().target();
    m_placement->setPlacement(m_document.plan().placement.value_or(m_placement->placement()));
    const std::vector<MemoryPart> parts = target.memoryParts(m_document.plan(), m_placement->placement());
    for (const Side side : {Side::Device, Side::Host}) {
        uint64_t total = 0;
        for (const MemoryPart& part : parts)
            total += part.side == side ? part.bytes : 0;
        if (total == 0)
            continue;
        const QString where = side == Side::Device ? tr("On the GPU") : tr("On the host");
        QTreeWidgetItem* heading = addSize(m_memory, target.traits().takesPlacement ? where : tr("Once loaded"), total);
        for (const int column : {0, 1})
            heading->setFont(column, scaledFont(font(), 1, QFont::DemiBold));
        for (const MemoryPart& part : parts) {
            if (part.side == side)
                addSize(m_memory, capitalised(qs(part.name)), part.bytes);
        }
    }
}

void DownloadPanel::weighPresets()
{
    const PlanOptions& options = m_document.plan().options;
    if (std::exchange(m_presetsWeighedWith, options) == options)
        return;
    m_presetJob.start(
        [model = m_document.sharedModel(), options](const std::stop_token&) {
            std::vector<std::pair<std::string_view, uint64_t>> sizes;
            for (const Preset& preset : model->target().presets()) {
                Plan plan{{}, options};
                applyPreset(*model, preset, plan);
                sizes.emplace_back(preset.name, previewOf(*model, plan).download);
            }
            return sizes;
        },
        [this](const auto& sizes) {
            m_presets->clear();
            for (const auto& [name, bytes] : sizes)
                addSize(m_presets, qs(name), bytes);
        },
        m_document.reportFailure());
}

} // namespace tierscope::ui
