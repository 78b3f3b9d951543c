#include "running/set_up_offer.h"

#include "common/widgets.h"

#include <QMessageBox>
#include <QPushButton>

namespace tierscope::ui {

void offerSetUp(QWidget& owner, const Error& missing, std::function<void(const Preliminary&)> retry)
{
    const SetUpRequest request = setUpFor(missing);
    auto* question = new QMessageBox(QMessageBox::Question, QObject::tr("Set up"), qs(offerOf(request)),
                                     QMessageBox::Cancel, owner.window());
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* download = question->addButton(QObject::tr("Download"), QMessageBox::AcceptRole);
    question->setDefaultButton(download);
    QObject::connect(download, &QPushButton::clicked, &owner, [request, retry = std::move(retry)] {
        retry([request](const Task& task) {
            task.beginStage("Setting up");
            if (const SetUp done = setUpRuntimes(request, task); !done.failure.empty())
                throw Error(done.failure);
        });
    });
    question->open();
}

} // namespace tierscope::ui
