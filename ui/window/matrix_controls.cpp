#include "window/matrix_controls.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/colour_legend.h"
#include "planning/usual_tiers.h"

#include <QActionGroup>
#include <QHBoxLayout>
#include <QLineEdit>
#include <QMenu>
#include <QSettings>
#include <QToolButton>

#include <set>

namespace tierscope::ui {
namespace {

QString columnsKey(const Model& model)
{
    return "matrix/columns" + qs(model.format().name());
}

template <typename Enum>
Enum rememberedChoice(const char* key, Enum last, Enum usual = {})
{
    return static_cast<Enum>(
        std::clamp(QSettings().value(key, static_cast<int>(usual)).toInt(), 0, static_cast<int>(last)));
}

Tiers tiersWhere(const Model& model, const std::function<bool(const Tier*)>& wanted)
{
    Tiers tiers;
    std::ranges::copy_if(model.tiers(), std::back_inserter(tiers), wanted);
    return tiers;
}

/// Earlier releases stored their default, by damage, under the first key without the user having chosen it.
Colouring rememberedColouring()
{
    const Colouring earlier = rememberedChoice("matrix/colouring", Colouring::Worth, Colouring::Damage);
    return rememberedChoice("matrix/colours", Colouring::Worth,
                            earlier == Colouring::Damage ? Colouring::AcrossTiers : earlier);
}

} // namespace

MatrixSettings MatrixControls::rememberedSettings(const Model& model)
{
    MatrixSettings settings{rememberedChoice("matrix/grouping", Grouping::Flat),
                            rememberedChoice("matrix/figure", Figure::OutputError), rememberedColouring()};
    settings.filter.showsFixed = QSettings().value("matrix/showsFixed").toBool();
    const QStringList names = QSettings().value(columnsKey(model)).toStringList();
    settings.columns = names.isEmpty()
        ? usualTiers(model)
        : tiersWhere(model, [&](const Tier* tier) { return names.contains(qs(tier->name)); });
    return settings;
}

MatrixControls::MatrixControls(Document& document, MatrixView& view)
    : m_document(document)
    , m_view(view)
    , m_filter(named(new QLineEdit, "filter", tr("Filter tensors")))
    , m_own(new QWidget)
    , m_legend(new ColourLegend)
{
    m_filter->setPlaceholderText(tr("Filter tensors"));
    m_filter->setClearButtonEnabled(true);
    m_filter->setMinimumWidth(90);
    auto* grouping = named(new Choice({tr("By layer"), tr("By role"), tr("Flat")}), "grouping", tr("Grouping"));
    auto* figure = named(new Choice, "figure", tr("Figure shown"));
    for (const FigureInfo& info : figureInfos()) {
        figure->addItem(info.name);
        figure->setItemData(figure->count() - 1, plainTooltip(info.explanation), Qt::ToolTipRole);
    }
    grouping->setCurrentIndex(static_cast<int>(view.matrix().settings().grouping));
    figure->setCurrentIndex(static_cast<int>(view.matrix().settings().figure));

    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(m_filter, 1);
    layout->addWidget(makeMenuButton(tr("Match"), "filterMenu", [this](QMenu& menu) { fillFilterMenu(menu); }));
    layout->addWidget(m_own);
    auto* own = new QHBoxLayout(m_own);
    own->setContentsMargins({});
    own->addWidget(figure);
    own->addWidget(grouping);
    own->addWidget(makeMenuButton(tr("Tiers"), "tierMenu", [this](QMenu& menu) { fillTierMenu(menu); }));
    giveMenu(*m_legend, [this](QMenu& menu) { fillColourMenu(menu); });
    m_legend->setColouring(view.matrix().settings().colouring, view.matrix().settings().figure);
    figure->setToolTip(plainTooltip(tr("The figure that the cells show.")));
    grouping->setToolTip(plainTooltip(tr("How the rows are grouped.")));

    m_typingPause.setSingleShot(true);
    connect(&m_typingPause, &QTimer::timeout, this, &MatrixControls::applyFilter);
    connect(m_filter, &QLineEdit::textChanged, this, [this] { m_typingPause.start(200); });
    connect(m_filter, &QLineEdit::returnPressed, this, [this] {
        applyFilter();
        emit filterEntered();
    });
    connect(grouping, &QComboBox::activated, this, [this](int index) {
        change([index](MatrixSettings& settings) { settings.grouping = static_cast<Grouping>(index); });
    });
    connect(figure, &QComboBox::activated, this, [this](int index) {
        change([index](MatrixSettings& settings) { settings.figure = static_cast<Figure>(index); });
    });
}

QWidget* MatrixControls::makeKey()
{
    auto* key = new QWidget;
    QLabel* marks = makeCaption("matrixKey", tr("What the marks mean"));
    setCaption(*marks,
               tr("Outlined: planned     ● pinned     1–9: keys     ~ estimate     ≈ rough estimate     ( ) measured, "
                  "but cannot be "
                  "stored     – cannot be stored"));
    marks->setFont(scaledFont(marks->font(), 0.88));
    auto* layout = new QHBoxLayout(key);
    layout->setContentsMargins(10, 2, 8, 2);
    layout->addWidget(marks, 1);
    layout->addWidget(m_legend);
    return key;
}

void MatrixControls::focusFilter()
{
    m_filter->setFocus();
    m_filter->selectAll();
}

void MatrixControls::change(const std::function<void(MatrixSettings&)>& edit)
{
    MatrixSettings settings = m_view.matrix().settings();
    edit(settings);
    QSettings store;
    store.setValue("matrix/grouping", static_cast<int>(settings.grouping));
    store.setValue("matrix/figure", static_cast<int>(settings.figure));
    store.setValue("matrix/colours", static_cast<int>(settings.colouring));
    store.setValue("matrix/showsFixed", settings.filter.showsFixed);
    if (settings.columns != m_view.matrix().settings().columns) {
        QStringList names;
        for (const Tier* tier : settings.columns)
            names.append(qs(tier->name));
        store.setValue(columnsKey(m_document.model()),
                       settings.columns == usualTiers(m_document.model()) ? QStringList() : names);
    }
    m_legend->setColouring(settings.colouring, settings.figure);
    const Filter& filter = settings.filter;
    const QString subject = filter.role ? qs(roleName(*filter.role)) : tr("tensors");
    m_filter->setPlaceholderText(filter.mode == Filter::Mode::Regex ? tr("Filter %1 by regex").arg(subject)
                                                                    : tr("Filter %1").arg(subject));
    if (!filter.problem().isEmpty())
        emit m_document.noticed(tr("The filter is not a valid regular expression: %1.").arg(filter.problem()));
    m_view.matrix().setSettings(std::move(settings));
}

void MatrixControls::applyFilter()
{
    m_typingPause.stop();
    if (m_filter->text() != m_view.matrix().settings().filter.pattern)
        change([this](MatrixSettings& settings) { settings.filter.pattern = m_filter->text(); });
}

void MatrixControls::fillFilterMenu(QMenu& menu)
{
    const Filter& filter = m_view.matrix().settings().filter;
    for (const auto mode : {Filter::Mode::Text, Filter::Mode::Regex}) {
        addChoice(menu, mode == Filter::Mode::Text ? tr("Text, or a glob with * and ?") : tr("Regular expression"),
                  filter.mode == mode,
                  [this, mode] { change([mode](MatrixSettings& settings) { settings.filter.mode = mode; }); });
    }
    menu.addSeparator();
    std::set<std::optional<Role>> roles{std::nullopt};
    for (const Tensor& tensor : m_document.model().tensors()) {
        for (const Role role : {tensor.role, Role::AllAttention, Role::AllMlp}) {
            if (covers(role, tensor.role))
                roles.insert(role);
        }
    }
    for (const std::optional<Role> role : roles) {
        addChoice(menu, role ? capitalised(qs(roleName(*role))) : tr("Any role"), filter.role == role,
                  [this, role] { change([role](MatrixSettings& settings) { settings.filter.role = role; }); });
    }
}

void MatrixControls::fillTierMenu(QMenu& menu)
{
    const Model& model = m_document.model();
    const auto show = [this](const Tiers& tiers) {
        return [this, tiers] { change([&](MatrixSettings& settings) { settings.columns = tiers; }); };
    };
    menu.addAction(tr("The usual tiers"), this, show(usualTiers(model)));
    menu.addAction(tr("All tiers"), this, show(model.tiers()))->setVisible(usualTiers(model) != model.tiers());
    menu.addSeparator();
    for (const Tier* tier : model.tiers()) {
        const auto isShown = [this](const Tier* each) {
            return std::ranges::count(m_view.matrix().settings().columns, each) > 0;
        };
        const Tiers toggled = tiersWhere(model, [&](const Tier* each) { return isShown(each) != (each == tier); });
        const double bits = tier->nominalBits(m_document.plan().options.blockSize);
        QAction* action =
            addChoice(menu, tr("%1\t%2 bits").arg(qs(tier->name), qs(formatBits(bits))), isShown(tier), show(toggled));
        action->setToolTip(plainTooltip(qs(tier->sentence) + '\n' + qs(model.format().paceOf(*tier))));
    }
}

void MatrixControls::fillColourMenu(QMenu& menu)
{
    auto* group = new QActionGroup(&menu);
    for (const ColouringInfo& info : colouringInfos()) {
        const auto choose = [this, &info] {
            change([&](MatrixSettings& settings) { settings.colouring = info.colouring; });
        };
        addChoice(menu, info.name, m_view.matrix().settings().colouring == info.colouring, choose, group)
            ->setToolTip(plainTooltip(info.explanation));
    }
}

void MatrixControls::addViewActions(QMenu& menu)
{
    const auto toggle = [this] {
        change([](MatrixSettings& settings) { settings.filter.showsFixed = !settings.filter.showsFixed; });
    };
    // It leaves the menu when the document closes.
    addChoice(menu, tr("Norms and biases"), m_view.matrix().settings().filter.showsFixed, toggle)->setParent(this);
}

} // namespace tierscope::ui
