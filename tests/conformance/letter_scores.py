"""Prompts and answer metrics in NumPy, written from their definitions and not from Tierscope's code."""

import numpy as np
import pytest


def row(state, question, answer, *options):
    described = [{"id": option.lower(), "description": option} for option in options]
    return {"state": state, "question": question, "options": described, "answer_id": answer}


QUESTIONS = [
    row("The soup was cold.", "Praise or complaint?", "complaint", "Praise", "Complaint"),
    row("It barks.", "What is it?", "dog", "Cat", "Dog", "Fish"),
    row("A lovely meal!", "Praise or complaint?", "praise", "Praise", "Complaint"),
    row("It swims and has gills.", "What is it?", "fish", "Cat", "Dog", "Fish"),
]


def rotations(question):
    options = question["options"]
    return [options[start:] + options[:start] for start in range(len(options))]


def prompts_of(questions, instruction):
    return [
        f"{instruction}\n\nEvidence:\n{question['state']}\n\nCriterion: {question['question']}\nOptions:\n"
        + "".join(f"{letter}. {option['description']}\n" for letter, option in zip("ABC", shown, strict=False))
        + "Answer:"
        for question in questions
        for shown in rotations(question)
    ]


def check_answer_scores(scores, questions, logits, tolerance):
    """`logits` has those of A, B and C for each of prompts_of()."""
    remaining, margins, predictions, consistent, brier = iter(logits), [], [], [], []
    for question in questions:
        chances, winners = {option["id"]: 0.0 for option in question["options"]}, set()
        for shown in rotations(question):
            letters = next(remaining)[: len(shown)].astype(np.float64)
            margins.append(np.diff(np.sort(letters))[-1])
            winners.add(shown[letters.argmax()]["id"])
            for option, chance in zip(shown, np.exp(letters) / np.exp(letters).sum(), strict=True):
                chances[option["id"]] += chance / len(shown)
        predictions.append(max(chances, key=chances.get))
        consistent.append(len(winners) == 1)
        brier.append(sum((chance - (name == question["answer_id"])) ** 2 for name, chance in chances.items()))
    gold, picked = np.array([question["answer_id"] for question in questions]), np.array(predictions)
    assert [each["option"] for each in scores["predictions"]] == predictions
    assert scores["balanced_accuracy"] == pytest.approx(
        np.mean([np.mean(picked[gold == name] == name) for name in set(gold)])
    )
    assert scores["order_consistency"] == pytest.approx(np.mean(consistent))
    assert scores["margin"] == pytest.approx(np.mean(margins), abs=tolerance)
    assert scores["brier"] == pytest.approx(np.mean(brier), abs=tolerance)
