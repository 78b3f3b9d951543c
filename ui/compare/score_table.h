#pragma once

#include "compare/lineup.h"

class QTableWidget;

namespace tierscope::ui {

QTableWidget* makeScoreTable();
/// A column for the original and then one for each mix, and a row for each figure that any of them has.
void fillScoreTable(QTableWidget& table, const Lineup& lineup, const Model& model);

} // namespace tierscope::ui
