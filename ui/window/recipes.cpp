#include "window/recipes.h"

#include "actions/make_mix.h"
#include "actions/recipes.h"
#include "common/widgets.h"
#include "report/plan_report.h"

#include <QClipboard>
#include <QFileDialog>
#include <QGuiApplication>
#include <QMenu>

namespace tierscope::ui {

Recipes::Recipes(Document& document, QWidget& window, QMenu& menu, QObject* parent)
    : QObject(parent)
    , m_document(document)
    , m_window(window)
{
    menu.addAction(tr("&Apply a plan or recipe…"), QKeySequence("Ctrl+I"), this, &Recipes::apply)->setParent(this);
    QAction* save =
        menu.addAction(tr("&Save as a llama-quantize recipe…"), QKeySequence("Ctrl+R"), this, &Recipes::save);
    save->setParent(this);
    save->setEnabled(document.model().target().traits().takesRecipes);
}

void Recipes::save()
{
    const QString path = QFileDialog::getSaveFileName(
        &m_window, tr("Save the recipe"),
        pathText(
            std::filesystem::path(m_document.model().source().defaultOutputPath()).replace_extension("recipe.txt")));
    if (path.isEmpty())
        return;
    m_document.writes().start(
        pathOf(path),
        [model = m_document.sharedModel(), plan = m_document.plan(), path = pathOf(path)](const std::stop_token&) {
            return makeRecipe(*model, plan, path);
        },
        [this](const RecipeReport& recipe) {
            QGuiApplication::clipboard()->setText(qs(recipe.command));
            std::vector<std::string> lines = describeSkips(recipe.skipped);
            lines.insert(lines.begin(),
                         utf8Of(tr("Wrote the recipe, and copied its command: %1").arg(qs(recipe.command))));
            lines.insert(lines.end(), recipe.notes.begin(), recipe.notes.end());
            emit m_document.noticed(joinedLines(lines));
        },
        m_document.reportFailure());
}

void Recipes::apply()
{
    const QString path =
        QFileDialog::getOpenFileName(&m_window, tr("A plan for a model like this one, or a llama-quantize recipe"),
                                     pathText(m_document.model().source().defaultOutputPath().parent_path()));
    if (path.isEmpty())
        return;
    m_reading.start(
        [model = m_document.sharedModel(), start = m_document.plan(), path = pathOf(path)](const std::stop_token&) {
            Plan plan = start;
            Skips skips = applyMixFile(*model, path, plan);
            return std::pair(std::move(plan), std::move(skips));
        },
        [this, name = QFileInfo(path).fileName(), start = m_document.plan()](std::pair<Plan, Skips> result) {
            if (!m_document.editFrom(start, tr("Apply %1").arg(name), std::move(result.first),
                                     std::move(result.second)))
                emit m_document.noticed(
                    tr("The mix changed while %1 was being read, so that was not applied.").arg(name));
        },
        m_document.reportFailure());
}

} // namespace tierscope::ui
