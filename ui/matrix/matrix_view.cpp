#include "matrix/matrix_view.h"

#include "base/text.h"
#include "common/theme.h"
#include "common/widgets.h"
#include "matrix/matrix_painting.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>

#include <numeric>

namespace tierscope::ui {

bool assignByKey(const QKeyEvent& event, const MatrixSettings& settings, Document& document)
{
    const int key = event.key();
    const Tier* tier = settings.tierOfKey(key);
    if ((event.modifiers() & (Qt::ControlModifier | Qt::AltModifier)) != 0
        || (!tier && key != Qt::Key_Return && key != Qt::Key_Enter && key != Qt::Key_Space))
        return false;
    if (tier)
        document.viewTier(tier);
    document.assignViewedTier();
    return true;
}

MatrixView::MatrixView(Document& document, MatrixSettings settings)
    : m_document(document)
    , m_model(document, std::move(settings), nullptr)
{
    named(this, "matrix", tr("Tensors against tiers"));
    setHeader(new MatrixHeader(m_model, this));
    setItemDelegate(new MatrixDelegate(m_model, this));
    setModel(&m_model);
    header()->setSectionsClickable(true);
    header()->setSectionsMovable(false);
    header()->setStretchLastSection(false);
    setUniformRowHeights(true);
    setRootIsDecorated(false);
    setIndentation(0);
    setSelectionMode(ExtendedSelection);
    setMouseTracking(true);
    setHorizontalScrollMode(ScrollPerPixel);
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);

    m_visibleTimer.setSingleShot(true);
    connect(&m_visibleTimer, &QTimer::timeout, this, &MatrixView::reportVisibleRows);
    const auto rowsMoved = [this] { m_visibleTimer.start(0); };
    connect(verticalScrollBar(), &QScrollBar::valueChanged, this, rowsMoved);
    connect(verticalScrollBar(), &QScrollBar::rangeChanged, this, rowsMoved);
    connect(this, &QTreeView::collapsed, this,
            [this](const QModelIndex& index) { m_collapsed.insert(index.data().toString()); });
    connect(this, &QTreeView::expanded, this, [this](const QModelIndex& index) {
        if (!m_isSyncing)
            m_collapsed.remove(index.data().toString());
    });
    connect(header(), &QHeaderView::sectionClicked, this, &MatrixView::cycleSort);
    connect(&m_model, &MatrixModel::modelAboutToBeReset, this, [this] { m_scrolled = verticalScrollBar()->value(); });
    connect(&document, &Document::viewedTierChanged, this, &MatrixView::showViewedTier);
    connect(&m_model, &MatrixModel::modelReset, this, &MatrixView::restoreAfterReset);
    connect(&document, &Document::selectionChanged, this, &MatrixView::showDocumentSelection);
    connect(&document, &Document::planChanged, this, [this] { hover({}); });
    restoreAfterReset();
}

void copyAsTsv(const MatrixModel& matrix, const Document& document)
{
    QGuiApplication::clipboard()->setText(matrix.asTsv(document.selection()));
}

/// The worst or largest first, then the reverse, then the model's own order.
void MatrixView::cycleSort(int column)
{
    const bool lowIsBad = m_model.tierAt(column) && m_model.figureAt(column) == Figure::Snr;
    const Qt::SortOrder first =
        column == MatrixModel::NameColumn || lowIsBad ? Qt::AscendingOrder : Qt::DescendingOrder;
    if (m_model.sortColumn() != column)
        m_model.sort(column, first);
    else
        m_model.sort(m_model.sortOrder() == first ? column : -1,
                     first == Qt::AscendingOrder ? Qt::DescendingOrder : Qt::AscendingOrder);
    scrollToTop();
}

void MatrixView::restoreAfterReset()
{
    {
        const QScopedValueRollback syncing(m_isSyncing, true);
        expandAll();
        for (int row = 0; !m_collapsed.isEmpty() && row < m_model.rowCount(); ++row) {
            if (const QModelIndex group = m_model.index(row, 0);
                m_model.isGroup(group) && m_collapsed.contains(group.data().toString()))
                collapse(group);
        }
    }
    // Measuring text is slow, so only the longest is measured.
    std::array<QString, 2> longest{tr("Tensor"), tr("Shape")};
    std::vector<size_t> shown;
    for (int row = 0; row < m_model.rowCount(); ++row) {
        const QModelIndex top = m_model.index(row, 0);
        for (int child = -1; child < m_model.rowCount(top); ++child) {
            for (size_t column = 0; column < longest.size(); ++column) {
                const QString text = (child < 0 ? top : m_model.index(child, 0, top))
                                         .siblingAtColumn(static_cast<int>(column))
                                         .data()
                                         .toString();
                longest[column] = text.size() > longest[column].size() ? text : longest[column];
            }
        }
    }
    ensurePolished();
    m_nameWidth = fontMetrics().horizontalAdvance(longest[0]) * 11 / 10 + kDisclosureWidth + 10;
    m_shapeWidth = fontMetrics().horizontalAdvance(longest[1]) + 24;
    fitColumns();

    // What the filter hides must not be changed unseen.
    std::ranges::copy_if(m_document.selection(), std::back_inserter(shown),
                         [this](size_t tensor) { return m_model.indexOfTensor(tensor).isValid(); });
    const auto current = m_document.current();
    m_document.select(shown, current && m_model.indexOfTensor(*current).isValid() ? current : std::nullopt);
    showDocumentSelection();
    // A column that the plan brings must not move the rows.
    if (std::exchange(m_shownFilter, m_model.settings().filter) == m_model.settings().filter) {
        executeDelayedItemsLayout();
        verticalScrollBar()->setValue(m_scrolled);
    }
    m_visibleTimer.start(0);
}

void MatrixView::fitColumns()
{
    const auto widthOf = [this](const char* text) { return fontMetrics().horizontalAdvance(text); };
    std::vector<int> widths{0, std::min(m_shapeWidth, widthOf("000 × 00000 × 00000") + 16), widthOf("IQ3_XXS") + 28,
                            widthOf("000.0 MB") + 20};
    widths.resize(static_cast<size_t>(m_model.columnCount()), widthOf("(~0.0e-00)") - 4);
    const int others = std::accumulate(widths.begin(), widths.end(), 0);
    widths[0] = std::min(m_nameWidth, std::max(viewport()->width() - others, widthOf("embeddings.position_embed")));
    int spare = std::max(viewport()->width() - others - widths[0], 0);
    for (size_t column = MatrixModel::FirstTierColumn; column < widths.size(); ++column) {
        const int share = std::min(spare / static_cast<int>(widths.size() - column), widthOf("000000000"));
        widths[column] += share;
        spare -= share;
    }
    widths[0] += spare;
    for (size_t column = 0; column < widths.size(); ++column)
        header()->resizeSection(static_cast<int>(column), widths[column]);
}

bool MatrixView::isInSelection(const QModelIndex& index) const
{
    return selectionModel()->isSelected(index)
        || (index.parent().isValid() && selectionModel()->isSelected(index.parent()));
}

std::vector<size_t> MatrixView::targetsOf(const QModelIndex& index) const
{
    const std::span<const size_t> own = m_model.tensorsAt(index);
    return isInSelection(index) ? m_document.selection() : std::vector(own.begin(), own.end());
}

void MatrixView::publishSelection()
{
    if (m_isSyncing || !isVisible())
        return;
    const QScopedValueRollback syncing(m_isSyncing, true);
    std::vector<size_t> tensors;
    std::vector<bool> seen(m_document.model().tensors().size());
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row) {
            for (const size_t tensor : m_model.tensorsAt(m_model.index(row, 0, range.parent()))) {
                if (!seen[tensor])
                    tensors.push_back(tensor);
                seen[tensor] = true;
            }
        }
    }
    const std::span<const size_t> current = m_model.tensorsAt(currentIndex());
    m_document.select(std::move(tensors),
                      !current.empty() && seen[current.front()] ? std::optional(current.front()) : std::nullopt);
}

void MatrixView::showDocumentSelection()
{
    // A drag in the overview selects thousands of rows many times a second.
    if (m_isSyncing || !isVisible())
        return;
    const QScopedValueRollback syncing(m_isSyncing, true);
    QItemSelection selection;
    for (const size_t tensor : m_document.selection()) {
        const QModelIndex first = m_model.indexOfTensor(tensor);
        const QModelIndex last = first.siblingAtColumn(m_model.columnCount() - 1);
        if (!selection.isEmpty() && selection.back().parent() == first.parent()
            && selection.back().bottom() + 1 == first.row())
            selection.back() = {selection.back().topLeft(), last};
        else if (first.isValid())
            selection.select(first, last);
    }
    selectionModel()->clearSelection();
    selectionModel()->select(selection, QItemSelectionModel::Select);
    if (const auto current = m_document.current()) {
        const QModelIndex index = m_model.indexOfTensor(*current).siblingAtColumn(viewedColumn());
        selectionModel()->setCurrentIndex(index, QItemSelectionModel::NoUpdate);
        scrollTo(index);
    }
}

int MatrixView::viewedColumn() const
{
    const Tier* tier = m_document.viewedTier();
    if (m_column < MatrixModel::FirstTierColumn || m_model.tierAt(m_column) == tier)
        return std::min(m_column, m_model.columnCount() - 1);
    return std::max(m_model.columnOf(tier), 0);
}

void MatrixView::showViewedTier()
{
    if (m_isSyncing || m_model.tierAt(currentIndex().column()) == m_document.viewedTier())
        return;
    const QScopedValueRollback syncing(m_isSyncing, true);
    selectionModel()->setCurrentIndex(
        currentIndex().siblingAtColumn(std::max(m_model.columnOf(m_document.viewedTier()), 0)),
        QItemSelectionModel::NoUpdate);
}

void MatrixView::reportVisibleRows()
{
    std::vector<size_t> tensors;
    for (QModelIndex index = indexAt({0, 0}); index.isValid() && visualRect(index).top() < viewport()->height();
         index = indexBelow(index)) {
        if (!m_model.isGroup(index))
            tensors.push_back(m_model.tensorsAt(index).front());
    }
    m_document.setVisible(std::move(tensors), m_model.tiers());
}

void MatrixView::dataChanged(const QModelIndex& /*first*/, const QModelIndex& /*last*/, const QList<int>& /*roles*/)
{
    // The base class looks up the place of every cell in the range, on screen or not.
    viewport()->update();
}

void MatrixView::selectionChanged(const QItemSelection& selected, const QItemSelection& deselected)
{
    // The base class maps every range to a region, which is slow for thousands. A group's children repaint too.
    if (selected.size() + deselected.size() < 16)
        QTreeView::selectionChanged(selected, deselected);
    viewport()->update();
    publishSelection();
}

void MatrixView::currentChanged(const QModelIndex& current, const QModelIndex& previous)
{
    QTreeView::currentChanged(current, previous);
    m_column = current.isValid() ? current.column() : m_column;
    publishSelection();
    if (!m_isSyncing && isVisible()
        && (m_model.tierAt(current.column()) || current.column() == MatrixModel::PlanColumn))
        m_document.viewTier(m_model.tierAt(current.column()));
}

QModelIndex MatrixView::moveCursor(CursorAction action, Qt::KeyboardModifiers modifiers)
{
    const QModelIndex current = currentIndex();
    const bool onGroupName = m_model.isGroup(current) && current.column() == 0;
    if (onGroupName && action == (isExpanded(current) ? MoveLeft : MoveRight)) {
        setExpanded(current, action == MoveRight);
        return current;
    }
    if (action == MoveLeft && current.column() == 0)
        return current.parent().isValid() ? current.parent() : current;
    if (current.isValid() && (action == MoveLeft || action == MoveRight))
        return current.siblingAtColumn(
            std::min(current.column() + (action == MoveLeft ? -1 : 1), m_model.columnCount() - 1));
    return QTreeView::moveCursor(action, modifiers).siblingAtColumn(std::max(current.column(), 0));
}

void MatrixView::keyPressEvent(QKeyEvent* event)
{
    const int key = event->key();
    const bool isPlain = (event->modifiers() & (Qt::ControlModifier | Qt::AltModifier)) == 0;

    if (isPlain && (key == Qt::Key_Left || key == Qt::Key_Right) && currentIndex().isValid()) {
        // Moving along a row keeps the selection, so that Enter can then give all of it a tier.
        const QModelIndex next = moveCursor(key == Qt::Key_Left ? MoveLeft : MoveRight, {});
        const bool sameRow = next.siblingAtColumn(0) == currentIndex().siblingAtColumn(0);
        selectionModel()->setCurrentIndex(next,
                                          sameRow ? QItemSelectionModel::NoUpdate
                                                  : QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
        hover(next);
    } else if (assignByKey(*event, m_model.settings(), m_document)) {
        event->accept();
    } else if (isPlain && key == Qt::Key_S && currentIndex().isValid()) {
        cycleSort(currentIndex().column());
    } else if (event->matches(QKeySequence::Copy)) {
        copyAsTsv(m_model, m_document);
    } else if (event->matches(QKeySequence::SelectAll) && m_model.rowCount() > 0) {
        // The top level covers every tensor, in one range where the base class would make one per group.
        selectionModel()->select(
            {m_model.index(0, 0), m_model.index(m_model.rowCount() - 1, m_model.columnCount() - 1)},
            QItemSelectionModel::ClearAndSelect);
    } else if (!isPlain || event->text().isEmpty() || !event->text().front().isLetterOrNumber()) {
        QTreeView::keyPressEvent(event);
    }
}

void MatrixView::mousePressEvent(QMouseEvent* event)
{
    const QModelIndex index = indexAt(event->pos());
    const bool isPlainClick = event->button() == Qt::LeftButton && event->modifiers() == Qt::NoModifier;
    m_keepsSelection = isPlainClick && m_model.tierAt(index.column()) && isInSelection(index);
    if (isPlainClick && m_model.isGroup(index) && index.column() == 0
        && event->pos().x() < visualRect(index).left() + kDisclosureWidth)
        setExpanded(index, !isExpanded(index));
    else if (m_keepsSelection || (event->button() == Qt::RightButton && isInSelection(index)))
        selectionModel()->setCurrentIndex(index, QItemSelectionModel::NoUpdate);
    else
        QTreeView::mousePressEvent(event);
}

void MatrixView::mouseDoubleClickEvent(QMouseEvent* event)
{
    const QModelIndex index = indexAt(event->pos());
    const Tier* tier = m_model.tierAt(index.column());
    if (!tier && event->pos().x() >= kDisclosureWidth)
        return QTreeView::mouseDoubleClickEvent(event);
    mousePressEvent(event);
    if (tier && event->button() == Qt::LeftButton && event->modifiers() == Qt::NoModifier)
        m_document.assign(targetsOf(index), tier);
}

void MatrixView::mouseMoveEvent(QMouseEvent* event)
{
    hover(indexAt(event->pos()));
    if (!m_keepsSelection)
        QTreeView::mouseMoveEvent(event);
}

void MatrixView::mouseReleaseEvent(QMouseEvent* event)
{
    if (!std::exchange(m_keepsSelection, false))
        QTreeView::mouseReleaseEvent(event);
}

void MatrixView::leaveEvent(QEvent* event)
{
    hover({});
    QTreeView::leaveEvent(event);
}

void MatrixView::hover(const QModelIndex& index)
{
    if (index == m_hovered)
        return;
    m_hovered = index;
    const Tier* tier = m_model.tierAt(index.column());

    emit choiceHovered(tier ? targetsOf(index) : std::vector<size_t>(), tier);
}

void MatrixView::paintEvent(QPaintEvent* event)
{
    QTreeView::paintEvent(event);
    if (m_model.rowCount() > 0)
        return;
    const Filter& filter = m_model.settings().filter;
    QString text = tr("No tensor here can be quantised. View ▸ Norms and biases lists the others.");
    if (m_document.model().tensors().empty())
        text = tr("This model has no tensors.");
    else if (!filter.pattern.isEmpty() || filter.role)
        text = tr("No tensor matches the filter.");
    QPainter painter(viewport());
    painter.setPen(theme().muted);
    painter.drawText(viewport()->rect(), Qt::AlignCenter, text);
}

void MatrixView::showEvent(QShowEvent* event)
{
    QTreeView::showEvent(event);
    showDocumentSelection();
}

void MatrixView::resizeEvent(QResizeEvent* event)
{
    QTreeView::resizeEvent(event);
    fitColumns();
    m_visibleTimer.start(0);
}

} // namespace tierscope::ui
