#include "report/cache_report.h"

#include "base/text.h"
#include "report/text_table.h"
#include "storage/json_file.h"

namespace tierscope {

std::string describeUsage(const store::Usage& usage)
{
    return fmt::format("{} of at most {}, in {}", formatBytes(usage.bytes), formatBytes(usage.limit),
                       printable(usage.folder.string()));
}

std::string usageAsText(const store::Usage& usage)
{
    std::vector<TextRow> table{{"Kind", "Entries", "Size", "What it is"}};
    for (const auto& [kind, sentence, entries, bytes] : usage.rows)
        table.push_back({std::string(kind), std::to_string(entries), formatBytes(bytes), std::string(sentence)});
    return fmt::format("{}\n{}\n", alignedTable(table, "lrrl"), describeUsage(usage));
}

std::string usageAsJson(const store::Usage& usage)
{
    Json root{{"path", usage.folder.string()}, {"bytes", usage.bytes}, {"limit", usage.limit}};
    for (const store::Usage::Row& row : usage.rows)
        root["kinds"].push_back({{"kind", row.kind}, {"entries", row.entries}, {"bytes", row.bytes}});
    return jsonText(root);
}

} // namespace tierscope
