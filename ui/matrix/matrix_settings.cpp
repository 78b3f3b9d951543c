#include "matrix/matrix_settings.h"

#include "base/glob.h"
#include "base/text.h"
#include "common/widgets.h"

#include <QRegularExpression>

namespace tierscope::ui {

QString Filter::problem() const
{
    const QRegularExpression expression(pattern);
    return mode == Mode::Regex && !expression.isValid() ? expression.errorString() : QString();
}

std::vector<size_t> Filter::apply(const Document& document) const
{
    const QRegularExpression expression(mode == Mode::Regex && problem().isEmpty() ? pattern : QString(),
                                        QRegularExpression::CaseInsensitiveOption);
    const std::string text = lowerCase(utf8Of(pattern.trimmed()));
    const bool isGlob = text.find_first_of("*?") != std::string::npos;
    const auto matches = [&](std::string_view name) {
        if (mode == Mode::Regex)
            return expression.match(qs(name)).hasMatch();
        return isGlob ? globMatches(text, lowerCase(name)) : contains(lowerCase(name), text);
    };
    std::vector<size_t> passing;
    std::vector<size_t> fixed;
    for (const size_t index : document.readingOrder()) {
        const Tensor& tensor = document.tensor(index);
        if ((!role || covers(*role, tensor.role))
            && (text.empty() || matches(tensor.id) || matches(tensor.label) || matches(roleName(tensor.role))))
            (showsFixed || role || tensor.isListed() ? passing : fixed).push_back(index);
    }
    // Whoever asks for a router or a norm by name wants to see it.
    return passing.empty() && !text.empty() ? fixed : passing;
}

} // namespace tierscope::ui
