#include "running/set_up_offer.h"

#include "common/job.h"
#include "common/widgets.h"

#include <QDialogButtonBox>
#include <QGridLayout>
#include <QLineEdit>
#include <QPushButton>
#include <QRadioButton>

namespace tierscope::ui {
namespace {

class SetUpDialog : public QDialog {
public:
    SetUpDialog(QWidget& owner, const Error& missing)
        : QDialog(owner.window())
    {
        const bool isForLlama = missing.remedy() == Remedy::SetUpLlama || missing.remedy() == Remedy::SetUpCapture;
        setWindowTitle(isForLlama ? tr("Set up llama.cpp") : tr("Set up"));
        setAttribute(Qt::WA_DeleteOnClose);
        auto* layout = new QVBoxLayout(this);
        layout->setContentsMargins(18, 16, 18, 14);
        layout->setSpacing(14);
        layout->setSizeConstraint(QLayout::SetFixedSize);
        QLabel* why = named(makeParagraph(qs(missing.what())), "setUpReason", tr("What is missing"));
        why->setFixedWidth(fontMetrics().averageCharWidth() * 84);
        layout->addWidget(why);
        if (isForLlama)
            layout->addLayout(makeChoices());
        else
            layout->addWidget(m_cost);
        setLook(m_start, Look::Primary);
        buttons->addButton(m_start, QDialogButtonBox::AcceptRole);
        layout->addWidget(buttons);
        m_start->setEnabled(false);
        m_start->setDefault(true);
        connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
        connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
        m_job.start([missing](const std::stop_token&) { return offerFor(missing); },
                    [this](const SetUpOffer& offer) { showOffer(offer); },
                    [this](const QString& message) {
                        m_cost->setText(message);
                        setTone(m_cost, Tone::Failure);
                    });
    }

    SetUpRequest request() const
    {
        SetUpRequest chosen = m_request;
        if (m_own)
            chosen.llama = m_own->isChecked() ? pathOf(m_folder->text().trimmed()) : "";
        return chosen;
    }

    QDialogButtonBox* const buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);

private:
    QLayout* makeChoices()
    {
        m_ours = named(new QRadioButton(tr("Build Tierscope's llama.cpp")), "ourLlama", tr("Tierscope's llama.cpp"));
        m_own = named(new QRadioButton(tr("Use my own")), "ownLlama", tr("My own llama.cpp"));
        m_folder = named(new QLineEdit, "llamaFolder", tr("llama.cpp folder"));
        m_folder->setPlaceholderText(tr("Its folder"));
        auto* browse = new QPushButton(tr("Choose…"));
        browse->setAutoDefault(false);
        auto* grid = new QGridLayout;
        grid->setHorizontalSpacing(6);
        grid->setVerticalSpacing(4);
        grid->setColumnMinimumWidth(0, style()->pixelMetric(QStyle::PM_ExclusiveIndicatorWidth));
        grid->setColumnStretch(1, 1);
        grid->setRowMinimumHeight(2, 6);
        grid->addWidget(m_ours, 0, 0, 1, 3);
        grid->addWidget(m_cost, 1, 1, 1, 2);
        grid->addWidget(m_own, 3, 0, 1, 3);
        grid->addWidget(makeParagraph(tr("For CUDA, or a newer architecture. Nothing is downloaded. A small helper is "
                                         "compiled against its headers, in some seconds."),
                                      Tone::Muted),
                        4, 1, 1, 2);
        grid->addWidget(m_folder, 5, 1);
        grid->addWidget(browse, 5, 2);
        connect(browse, &QPushButton::clicked, this, [this] {
            if (browseForFolder(*m_folder))
                m_own->setChecked(true);
        });
        connect(m_folder, &QLineEdit::textEdited, m_own, &QRadioButton::click);
        connect(m_folder, &QLineEdit::textChanged, this, [this] { showWhetherReady(); });
        connect(m_own, &QRadioButton::toggled, this, [this] { showWhetherReady(); });
        return grid;
    }

    void showOffer(const SetUpOffer& offer)
    {
        m_request = offer.request;
        m_hasOffer = true;
        m_cost->setText(qs(offer.cost));
        if (m_own) {
            m_ours->setEnabled(offer.isPossible);
            (offer.isPossible ? m_ours : m_own)->setChecked(true);
            m_folder->setText(pathText(offer.ownLlama));
        }
        showWhetherReady();
    }

    void showWhetherReady()
    {
        m_start->setEnabled(m_hasOffer && (!m_own || !m_own->isChecked() || !m_folder->text().trimmed().isEmpty()));
    }

    QPushButton* m_start = named(new QPushButton(tr("Set up")), "setUp", tr("Set up"));
    QLabel* m_cost = named(makeParagraph({}, Tone::Muted), "setUpCost", tr("Its size and time"));
    QRadioButton* m_ours = nullptr;
    QRadioButton* m_own = nullptr;
    QLineEdit* m_folder = nullptr;
    SetUpRequest m_request;
    bool m_hasOffer = false;
    Job m_job;
};

} // namespace

void offerSetUp(QWidget& owner, const Error& missing, std::function<void(const Preliminary&)> retry,
                std::function<void()> goOn)
{
    auto* dialog = new SetUpDialog(owner, missing);
    QObject::connect(dialog, &QDialog::accepted, &owner, [dialog, retry = std::move(retry)] {
        retry([request = dialog->request()](const Task& task) {
            task.beginStage("Setting up");
            const SetUp done = setUpRuntimes(request, task);
            if (!done.failure.empty())
                throw Error(done.failure);
            return done.notes;
        });
    });
    if (goOn) {
        const QString text = QObject::tr("Go on without");
        QPushButton* without =
            named(dialog->buttons->addButton(text, QDialogButtonBox::RejectRole), "goOnWithout", text);
        QObject::connect(without, &QPushButton::clicked, &owner, std::move(goOn));
    }
    dialog->open();
}

} // namespace tierscope::ui
