#pragma once

#include "window/places.h"

#include <QWidget>

namespace tierscope::ui {

class Document;
class MatrixControls;
class MatrixView;
class OverviewPage;

/// The overview and the matrix, of which one is on show, under the controls that they share.
class MainViews : public QWidget {
    Q_OBJECT

public:
    /// Its actions go into the View menu, for as long as it lasts.
    MainViews(Document& document, const Places& places);

    MatrixView& matrix() const { return *m_matrix; }
    MatrixControls& controls() const { return *m_controls; }
    OverviewPage& overview() const { return *m_overview; }

private:
    MatrixView* m_matrix;
    MatrixControls* m_controls;
    OverviewPage* m_overview;
};

} // namespace tierscope::ui
