#include "base/built_in.h"
#include "core/checks.h"
#include "eval/scoring/answers.h"
#include "eval/sensitivity/group_search.h"

#include <fmt/format.h>

using namespace tierscope;
using namespace tierscope::testing;

namespace {

Question yesOrNo(const char* key, size_t answer)
{
    return {"", key, "State.", "Is it?", {{"yes", "Yes"}, {"no", "No"}}, answer};
}

/// Each prompt's chance of the letter A, as logits.
LetterLogits chancesOfA(std::initializer_list<float> chances)
{
    LetterLogits logits;
    for (const float chance : chances)
        logits.push_back({std::log(chance) + 7, std::log(1 - chance) + 7});
    return logits;
}

std::string summaryOfQuestions(std::string_view text)
{
    const QuestionSet set = parseQuestions(text, "q.txt");
    std::string summary;
    for (const Question& question : set.questions) {
        summary += question.state + "/" + question.question;
        for (const auto& [id, description] : question.options)
            summary += fmt::format("/{}={}", id, description);
        summary += "/" + std::to_string(question.answer) + " ";
    }
    return summary + std::to_string(set.unlabelled);
}

// The texts here have apostrophes for quotes.
std::string withQuotes(std::string text)
{
    std::ranges::replace(text, '\'', '"');
    return text;
}

} // namespace

TEST(AnswersTest, promptsHaveTheAgreedForm)
{
    const Question question{"", "", "It barks.", "What is it?", {{"c", "Cat"}, {"d", "Dog"}, {"f", "Fish"}}};
    const std::vector<Prompt> prompts = promptsFor({question}, Orderings::Cyclic, "Pick.");
    ASSERT_EQ(prompts.size(), 3U);
    ASSERT_EQ(prompts[1].text,
              "Pick.\n\nEvidence:\nIt barks.\n\nCriterion: What is it?\nOptions:\nA. Dog\nB. Fish\nC. Cat\nAnswer:");
    ASSERT_EQ(promptsFor({question}, Orderings::None, "").size(), 1U);
    ASSERT_EQ(promptsFor({question}, Orderings::Permutation, "").size(), 6U);
    ASSERT_TRUE(promptsFor({question}, Orderings::Calibrated, "")[1].text.find("Evidence:\nN/A\n")
                != std::string::npos);
    Question wide = question;
    wide.options.resize(7);
    ASSERT_THAT(failureOf([&] { promptsFor({wide}, Orderings::Permutation, ""); }), HasSubstr("only up to 6"));
}

TEST(AnswersTest, scoresMatchAWorkedCase)
{
    // Shown as (yes, no) and then (no, yes), so the averaged chances of yes are 0.85, 0.65, 0.25 and 0.45.
    const std::vector questions{yesOrNo("one", 0), yesOrNo("one", 0), yesOrNo("two", 0), yesOrNo("two", 1)};
    const AnswerScores scores = scoreAnswers(questions, promptsFor(questions, Orderings::Cyclic, ""),
                                             chancesOfA({0.9F, 0.2F, 0.9F, 0.6F, 0.2F, 0.7F, 0.7F, 0.8F}));
    ASSERT_EQ(scores.predictions, (std::vector<size_t>{0, 0, 1, 1}));
    ASSERT_EQ(scores.accuracy, 0.75);
    ASSERT_DOUBLE_EQ(scores.balancedAccuracy, (2.0 / 3 + 1) / 2);
    ASSERT_EQ(scores.balancedAccuracyByKey, (std::map<std::string, double>{{"one", 1}, {"two", 0.5}}));
    ASSERT_EQ(scores.orderConsistency, 0.5);
    ASSERT_EQ(scores.chance, 0.5);
    ASSERT_EQ(scores.letterShares, (std::vector{0.75, 0.25}));
    ASSERT_NEAR(scores.brier, 2 * (0.15 * 0.15 + 0.35 * 0.35 + 0.75 * 0.75 + 0.45 * 0.45) / 4, 1e-5);
    ASSERT_NEAR(scores.calibrationError, (0.15 + 0.35 + 0.75 + 0.45) / 4, 1e-5);
    ASSERT_NEAR(scores.margin, std::log(9.0 * 4 * 9 * 1.5 * 4 * (7 / 3.0) * (7 / 3.0) * 4) / 8, 1e-5);
}

TEST(AnswersTest, oneOrderingHasNoConsistencyAndCalibrationRemovesALettersLead)
{
    const std::vector questions{yesOrNo("", 1)};
    ASSERT_TRUE(std::isnan(
        scoreAnswers(questions, promptsFor(questions, Orderings::None, ""), chancesOfA({0.9F})).orderConsistency));
    const AnswerScores scores = scoreAnswers(questions, promptsFor(questions, Orderings::Calibrated, ""),
                                             chancesOfA({0.75F, 0.9F, 0.9F, 0.75F}));
    ASSERT_EQ(scores.orderConsistency, 1);
    ASSERT_NEAR(scores.brier, 2 * 0.25 * 0.25, 1e-5);
}

TEST(AnswersTest, aPositionGuesserIsCalledOut)
{
    const std::vector questions{yesOrNo("", 0), yesOrNo("", 1)};
    const std::vector<Prompt> prompts = promptsFor(questions, Orderings::Cyclic, "");
    const LetterLogits sound = chancesOfA({0.8F, 0.2F, 0.2F, 0.8F});
    const AnswerComparison guesser = compareAnswers(questions, prompts, sound, chancesOfA({0.9F, 0.6F, 0.6F, 0.9F}));
    ASSERT_EQ(guesser.after.balancedAccuracy, 1);
    ASSERT_TRUE(guesser.flipped.empty());
    ASSERT_EQ(guesser.warning(),
              "keeps its accuracy but has become a position-guesser: order consistency fell from 100% to 0%, and it "
              "picks A 100% of the time");
    ASSERT_NEAR(guesser.leads[1].before, std::log(4.0), 1e-5);
    ASSERT_NEAR(guesser.leads[1].after, -std::log(1.5), 1e-5);

    const AnswerComparison wrong = compareAnswers(questions, prompts, sound, chancesOfA({0.8F, 0.2F, 0.9F, 0.6F}));
    ASSERT_EQ(wrong.flipped, std::vector<size_t>{1});
    ASSERT_EQ(wrong.warning(), "");
    ASSERT_EQ(compareAnswers(questions, prompts, sound, sound).warning(), "");
}

TEST(AnswersTest, everyFormOfAQuestionFileReadsTheSame)
{
    const std::string row = "{'state':'Cold, wet','question':'Good?','options':[{'id':'yes','description':'Yes'},"
                            "{'id':'no','description':'No'}],'answer_id':'no','meta_x':1}";
    const std::string blank = "{'state':'s','question':'q','options':['a','b']}";
    const std::vector<std::string> texts{
        row + "\n" + blank,
        "```json\n" + row + "\n" + blank + "\n```\n",
        "\r\n" + row + "\r\n \r\n" + blank + "\r\n",
        "[\n" + row + ",\n" + blank + "\n]",
        "{\n'decisions': [" + row + "," + blank + "]}",
        "state,question,options,answer_id\r\n'Cold, wet',Good?,Yes|No,no\r\n,,,\r\ns,q,a|b,",
        "My questions\n\nState;Question;Option 1;Option 2;Option 3;Answer\nCold, wet;Good?;Yes;No;;B\ns;q;a;b",
        "state\tquestion\toptions\toption_ids\tanswer_id\nCold, wet\tGood?\tYes|No\tyes|no\tNo\ns\tq\ta|b",
        "state,question,options,answer_id\n'Cold, wet',Good?,'[''Yes'',''No'']',no\ns,q,a|b,"};
    for (const std::string& text : texts)
        ASSERT_EQ(summaryOfQuestions(withQuotes(text)), "Cold, wet/Good?/yes=Yes/no=No/1 1");
}

TEST(AnswersTest, optionsSurviveBlankCellsAndLikeSlugs)
{
    ASSERT_EQ(summaryOfQuestions("state,question,option_1,option_2,option_3,option_4,answer\ns,q,-1,0,,1,1"),
              "s/q/1=-1/0=0/1_3=1/2 0");
}

TEST(AnswersTest, aBadQuestionFileNamesTheLineAndTheCause)
{
    const std::string good = "{'state':'s','question':'q','options':['a','b'],'answer_id':'a'}\n\n";
    const std::string header = "state,question,options,answer_id\n'two\nlines',q,a|b,a\n";
    for (const auto& [text, cause] : std::vector<std::pair<std::string, const char*>>{
             {good + "{'state':", "not valid JSON at line 3"},
             {good + "{'state':'s','options':['a','b']}", "line 3 has no \"question\""},
             {good + "{'state':'s','question':'q','options':['a']}", "line 3 has 1 option, and needs from 2 to 20"},
             {good + "{'state':'s','question':'q','options':[{'id':'a','text':'x'},{'id':'a','text':'y'}]}",
              "line 3 has the option id \"a\" twice"},
             {good + "7", "line 3 is not an object"},
             {"[{'state':'s','question':'q','options':['a','b'],'answer_id':'zz'}]",
              "item 1 has the answer \"zz\", which is none of its options (a, b)"},
             {header + "s,q,a|b,a,more", "line 4 has more fields than the header"},
             {header + "'s,q,a|b,a", "line 4 opens a quote that is never closed"},
             {"{'state':'s','question':'q','options':['a','b']}", "no row has an \"answer_id\""},
             {"Just some prose.", "neither JSON nor a table"}}) {
        const std::string message = failureOf([text = text] { parseQuestions(withQuotes(text), "q.txt"); });
        ASSERT_TRUE(message.starts_with("q.txt: ") && contains(message, cause)) << message;
    }
}

TEST(AnswersTest, theBuiltInQuestionsAreAllLabelled)
{
    const QuestionSet set = parseQuestions(builtInQuestions(), {});
    ASSERT_EQ(set.questions.size(), 48U);
    ASSERT_EQ(set.unlabelled, 0U);
}

TEST(AnswersTest, groupSearchIsolatesTheTensorThatHoldsTheDamage)
{
    std::vector<double> truth(64, 1);
    truth[37] = 500;
    size_t runs = 0;
    GroupSearch search{std::vector<double>(64, 1)};
    search.measure = [&](const GroupSearch::Group& group) {
        ++runs;
        return GroupSearch{truth}.expectedOf(group);
    };
    std::vector<GroupSearch::Group> groups(2);
    for (size_t tensor = 0; tensor < truth.size(); ++tensor)
        groups[tensor % 2].push_back(tensor);
    const std::vector<GroupSearch::Share> shares = search.run(groups, 12);
    ASSERT_EQ(runs, 12U);
    ASSERT_EQ(std::ranges::max(shares, {}, &GroupSearch::Share::damage).tensors, GroupSearch::Group{37});
    for (const auto& [tensors, damage] : shares)
        ASSERT_DOUBLE_EQ(damage, GroupSearch{truth}.expectedOf(tensors));
}
