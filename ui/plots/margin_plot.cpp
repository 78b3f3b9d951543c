#include "common/theme.h"
#include "common/widgets.h"
#include "eval/scoring/answers.h"
#include "plots/plots.h"
#include "plots/themed_plot.h"

namespace tierscope::ui {
namespace {

class MarginPlot : public ThemedPlot {
public:
    MarginPlot()
        : ThemedPlot("marginPlot", tr("Top-two letter margin, before and after"))
    {
        xAxis->setLabel(tr("margin before"));
        yAxis->setLabel(tr("after"));
        for (QCPAxis* axis : {xAxis, yAxis})
            axis->ticker()->setTickCount(3);
        setToolTip(
            plainTooltip(tr("Each dot is a prompt: how far the baseline's top letter led, in logits, and how far it "
                            "leads now. On the diagonal nothing changed, and below zero another letter wins.")));
    }

    void setAnswers(const AnswerComparison& answers, const std::vector<Question>& questions)
    {
        m_leads = answers.leads;
        m_questions = questions;
        invalidate();
    }

private:
    using Lead = AnswerComparison::Lead;

    QString populate() override
    {
        if (m_leads.empty())
            return tr("Run on questions to see the margins.");
        QCPRange before;
        QCPRange after;
        for (const Lead& lead : m_leads) {
            before.expand(lead.before);
            after.expand(lead.after);
            after.expand(lead.before);
        }
        for (const double end : {before.upper, 0.0}) {
            QCPGraph* guide = addGraph();
            guide->setPen(QPen(theme().faint, 1, end == 0 ? Qt::SolidLine : Qt::DashLine));
            guide->setData({0, before.upper}, {0, end});
        }
        fitRange(xAxis, before, 0.03, 0.04);
        fitRange(yAxis, after, 0.06, 0.06);
        return {};
    }

    void paintOverlay(QPainter& painter) override
    {
        painter.setPen(Qt::NoPen);
        for (const Lead& lead : m_leads) {
            QColor colour = lead.after < 0 ? theme().failure : theme().accent;
            colour.setAlphaF(0.7F);
            painter.setBrush(colour);
            painter.drawEllipse(pixelOf(lead.before, lead.after), 2, 2);
        }
    }

    QString tooltipAt(QPointF position) override
    {
        const Lead* lead =
            nearestTo(position, m_leads, [this](const Lead& each) { return pixelOf(each.before, each.after); });
        if (!lead)
            return {};
        const Question& question = m_questions[lead->question];
        return plainTooltip(tr("%1\n%2\nMargin %3 before, %4 after")
                                .arg(qs(question.state).left(300), qs(question.question).left(200),
                                     QString::number(lead->before, 'f', 2), QString::number(lead->after, 'f', 2)),
                            qs(question.id));
    }

    std::vector<Lead> m_leads;
    std::vector<Question> m_questions;
};

} // namespace

QWidget* makeMarginPlot()
{
    return new MarginPlot;
}

void showMargins(QWidget& plot, const AnswerComparison& answers, const std::vector<Question>& questions)
{
    dynamic_cast<MarginPlot&>(plot).setAnswers(answers, questions);
}

} // namespace tierscope::ui
