#include "panels/rules_panel.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "document/document.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QPushButton>
#include <QRegularExpression>
#include <QTreeWidget>
#include <QVBoxLayout>

#include <set>

namespace tierscope::ui {
namespace {

QString matchText(const Rule& rule)
{
    return rule.role ? qs(roleName(*rule.role)) : qs(rule.glob);
}

QString layersText(const Rule& rule)
{
    if (!rule.layers)
        return {};
    const auto [first, last] = *rule.layers;
    return first == last ? QString::number(first) : QString("%1-%2").arg(first).arg(last);
}

QString caughtText(const RuleCatch& caught, const Rule& rule)
{
    QStringList reasons;
    size_t skipped = 0;
    const auto add = [&](size_t count, const QString& one, const QString& many) {
        skipped += count;
        if (count > 0)
            reasons.append(QString::number(count) + ' ' + (count == 1 ? one : many));
    };
    const QString unable = QObject::tr("cannot be stored as %1").arg(qs(rule.tier->name));
    add(caught.pinned, QObject::tr("is pinned"), QObject::tr("are pinned"));
    add(caught.takenByLaterRule, QObject::tr("follows a later rule"), QObject::tr("follow a later rule"));
    add(caught.unable.size(), unable, unable);
    const QString text = qs(countOf(caught.tensors.size(), "tensor"));
    return skipped == 0 ? text : QObject::tr("%1. Skipped %2: %3").arg(text).arg(skipped).arg(reasons.join(", "));
}

} // namespace

RulesPanel::RulesPanel(Document& document)
    : m_document(document)
    , m_match(named(new Choice, "ruleMatch", tr("A role, or a glob")))
    , m_layers(named(new QLineEdit, "ruleLayers", tr("Layers")))
    , m_tier(named(new Choice, "ruleTier", tr("Tier")))
    , m_list(named(new QTreeWidget, "rules", tr("Rules")))
    , m_hint(makeLabel(tr("No rules yet. A rule gives a tier to a role or a glob. Later rules win, and pinned tensors "
                          "keep their tier."),
                       Tone::Muted))
{
    std::set<Role> roles;
    for (const Tensor& tensor : document.model().tensors()) {
        for (const Role role : {tensor.role, Role::AllAttention, Role::AllMlp}) {
            if (tensor.isAdjustable() && covers(role, tensor.role) && roles.insert(role).second)
                m_match->addItem(qs(roleName(role)));
        }
    }
    m_match->model()->sort(0);
    m_match->setEditable(true);
    m_match->setInsertPolicy(QComboBox::NoInsert);
    // What is typed stays as typed: "mlp" must not become "MLP down".
    m_match->setCompleter(nullptr);
    m_match->setCurrentIndex(-1);
    m_match->lineEdit()->setPlaceholderText(tr("A role, or a glob such as *attn_v*"));
    m_layers->setPlaceholderText(tr("Layers: 0-3"));
    m_layers->setFixedWidth(fontMetrics().averageCharWidth() * 15);
    for (const Tier* tier : document.model().tiers())
        m_tier->addItem(qs(tier->name));
    m_tier->setCurrentIndex(static_cast<int>(
        std::ranges::count_if(document.model().tiers(), [&](const Tier* tier) { return tier->nominalBits() >= 16; })));
    m_list->setHeaderLabels({tr("Match"), tr("Layers"), tr("Tier"), tr("Applies to")});
    m_list->setRootIsDecorated(false);
    m_list->header()->resizeSection(0, fontMetrics().averageCharWidth() * 36);

    auto* form = new QHBoxLayout;
    form->setSpacing(6);
    form->addWidget(m_match, 1);
    form->addWidget(m_layers);
    form->addWidget(m_tier);
    const auto addButton = [&](const char* name, const QString& text,
                               const std::function<int(std::vector<Rule>&, int)>& edit) {
        auto* button = named(new QPushButton(text), name, text);
        form->addWidget(button);
        connect(button, &QPushButton::clicked, this, [this, edit] {
            std::vector<Rule> rules = m_document.plan().rules;
            if (const int chosen = edit(rules, m_list->currentIndex().row()); rules != m_document.plan().rules)
                setRules(tr("Change the rules"), std::move(rules), chosen);
        });
        return button;
    };
    const auto move = [](int step) {
        return [step](std::vector<Rule>& rules, int row) {
            const int target = std::clamp(row + step, 0, static_cast<int>(rules.size()) - 1);
            std::iter_swap(rules.begin() + row, rules.begin() + target);
            return target;
        };
    };
    QPushButton* add = addButton("addRule", tr("Add"), [this](std::vector<Rule>& rules, int) {
        if (const auto rule = typedRule())
            rules.push_back(*rule);
        return static_cast<int>(rules.size()) - 1;
    });
    m_needRule << addButton("changeRule", tr("Change"), [this](std::vector<Rule>& rules, int row) {
        rules[static_cast<size_t>(row)] = typedRule().value_or(rules[static_cast<size_t>(row)]);
        return row;
    });
    m_needRule << addButton("removeRule", tr("Remove"), [](std::vector<Rule>& rules, int row) {
        rules.erase(rules.begin() + row);
        return -1;
    });
    m_needRule << addButton("raiseRule", tr("Up"), move(-1)) << addButton("lowerRule", tr("Down"), move(1));

    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(10, 4, 10, 0);
    layout->setSpacing(2);
    layout->addLayout(form);
    layout->addWidget(m_list, 1);
    layout->addWidget(m_hint, 1, Qt::AlignCenter);
    for (QLineEdit* field : {m_match->lineEdit(), m_layers})
        connect(field, &QLineEdit::returnPressed, add, &QPushButton::click);
    connect(m_list, &QTreeWidget::currentItemChanged, this, &RulesPanel::showChosenRule);
    connect(&document, &Document::planChanged, this, &RulesPanel::refresh);
}

void RulesPanel::showEvent(QShowEvent* /*event*/)
{
    refresh();
}

std::optional<Rule> RulesPanel::typedRule()
{
    const std::string match = utf8Of(m_match->currentText().trimmed());
    Rule rule{
        {}, roleNamed(match), std::nullopt, m_document.model().tiers()[static_cast<size_t>(m_tier->currentIndex())]};
    if (!rule.role)
        rule.glob = match.empty() ? "*" : match;
    if (m_layers->text().trimmed().isEmpty())
        return rule;
    const QRegularExpressionMatch range =
        QRegularExpression(R"(^\s*(\d{1,6})\s*(?:[-–]\s*(\d{1,6})\s*)?$)").match(m_layers->text());
    if (!range.hasMatch()) {
        emit m_document.noticed(tr("Layers are one number or a range, such as 0-3."));
        return std::nullopt;
    }
    rule.layers = std::minmax({range.captured(1).toInt(), range.captured(range.lastCapturedIndex()).toInt()});
    return rule;
}

void RulesPanel::setRules(const QString& action, std::vector<Rule> rules, int chosen)
{
    Plan plan = m_document.plan();
    applyRules(m_document.model(), std::move(rules), plan);
    m_document.edit(action, std::move(plan));
    m_list->setCurrentItem(m_list->topLevelItem(chosen));
}

void RulesPanel::refresh()
{
    if (!isVisible())
        return;
    const std::vector<Rule>& rules = m_document.plan().rules;
    m_catches = catchesOf(m_document.model(), m_document.plan());
    const QSignalBlocker quiet(m_list);
    m_list->clear();
    for (size_t number = 0; number < rules.size(); ++number) {
        const Rule& rule = rules[number];
        const QString caught = caughtText(m_catches[number], rule);
        (new QTreeWidgetItem(
             m_list, {matchText(rule), rule.layers ? layersText(rule) : tr("all"), qs(rule.tier->name), caught}))
            ->setIcon(2, swatch(colourOf(rule.tier)));
    }
    m_list->setVisible(!rules.empty());
    m_hint->setVisible(rules.empty());
    showChosenRule();
}

void RulesPanel::showChosenRule()
{
    const int row = m_list->currentIndex().row();
    for (QPushButton* button : m_needRule)
        button->setEnabled(row >= 0);
    if (row < 0)
        return;
    const Rule& rule = m_document.plan().rules[static_cast<size_t>(row)];
    m_match->setEditText(matchText(rule));
    m_layers->setText(layersText(rule));
    m_tier->setCurrentText(qs(rule.tier->name));
    m_document.select(m_catches[static_cast<size_t>(row)].tensors);
}

} // namespace tierscope::ui
