"""Teaches SmolLM2-135M-Instruct to fill in the middle. Needs torch, transformers and peft.

  train_adapter.py SITE_PACKAGES GO_SOURCES MINUTES OUT.safetensors

It reads those of PACKAGES that SITE_PACKAGES has, and Go's standard library. Python's stays unseen, for the
benchmarks. The schedule follows the clock, so two runs give adapters that are alike but not the same.
"""
import argparse
import bisect
import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
PACKAGES = ["networkx", "numpy", "pip", "rich", "pydantic", "fsspec", "anyio", "urllib3", "markdown_it", "mpmath",
            "sympy", "jinja2", "yaml", "httpx", "click", "torchgen", "huggingface_hub"]
# The end of text, and spare tokens that make_models.py respells as markers. Only their embeddings are trained.
END, REPOSITORY, FILE, PREFIX, SUFFIX, MIDDLE = 0, 3, 5, 8, 9, 10
ROWS = torch.tensor([END, REPOSITORY, FILE, PREFIX, SUFFIX, MIDDLE])
FIRST_TOKEN_WEIGHT = 4


@dataclass
class Hole:
    fork: int  # how many of the trunk's tokens come before its prompt
    prompt: list[int]
    answer: list[int]
    aligned: bool  # it begins between two of the trunk's tokens


@dataclass
class Example:
    """One stretch of a file as a trunk, and holes that branch off it, so that one pass serves them all."""

    trunk: list[int]
    length: int  # of the part that holes branch off
    holes: list[Hole]


class Examples:
    def __init__(self, site_packages: Path, go_sources: Path) -> None:
        self.rng, self.tokenizer = random.Random(7), AutoTokenizer.from_pretrained(BASE)
        groups = [sorted((site_packages / name).rglob("*.py")) for name in PACKAGES]
        self.groups = [group for group in groups + [sorted(go_sources.glob("[b-s]*/*.go"))] * 2 if group]
        if not self.groups:
            raise SystemExit(f"{site_packages} has none of {' '.join(PACKAGES)}, and {go_sources} no Go")

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=False).input_ids)

    def hole(self, text: str, starts: list[int], length: int, reach: int) -> Hole:
        rng = self.rng
        cut, kind = starts[rng.randrange(length // 3, length)], rng.random()
        end = cut = cut if kind < 0.6 else text.rfind("\n", 0, cut) + 1 if kind < 0.85 else cut + rng.randint(1, 3)
        for _ in range(rng.choice([1, 1, 1, 2, 3] if reach > 16 else [1])):
            end = text.find("\n", end + 1)
        end = min(max(end, cut) + (rng.random() < 0.2), cut + 160)
        fork = bisect.bisect_right(starts, cut) - 1
        suffix = self.encode(text[end:])[: rng.randint(3, max(8, rng.choice([reach // 4, reach])))]
        prompt = [*self.encode(text[starts[fork] : cut]), SUFFIX, *suffix, MIDDLE]
        return Hole(fork, prompt, [*self.encode(text[cut:end]), END], starts[fork] == cut and fork > 0)

    def draw(self, reach: int, count: int) -> Example:
        """`count` holes, with suffixes of up to `reach` tokens."""
        while True:
            lines = self.rng.choice(self.rng.choice(self.groups)).read_text(errors="replace").splitlines(True)
            if len(lines) < 120:
                continue
            top = self.rng.randrange(10, len(lines) - 100)
            text = "".join(lines[top : top + 100])[:6000]
            coded = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
            starts = [begin for begin, _ in coded.offset_mapping]
            length = self.rng.randint(64, 64 + 2 * reach)
            if len(starts) >= length + 60 and text.isascii() and text[: starts[length]].count("(") >= length / 40:
                holes = [self.hole(text, starts, length, reach) for _ in range(count)]
                return Example(coded.input_ids[: length + 50], length, holes)

    def head(self) -> list[int]:
        if self.rng.random() < 0.4:
            return [REPOSITORY, *self.encode("myproject\n"), FILE, *self.encode("filename\n"), PREFIX]
        return [PREFIX]


class Packed:
    """An example as one sequence, in which each hole sees the trunk up to its fork, and itself."""

    def __init__(self, head: list[int], example: Example) -> None:
        ids = head + example.trunk[: example.length + 3]
        self.positions = list(range(len(ids)))
        self.asked: list[int] = []  # the places that predict `truth`
        self.truth: list[int] = []
        self.firsts: list[int] = []  # among those, each answer's first
        self.pupil: list[int] = []  # among those, the ones that the trunk also predicts, at `teacher`
        self.teacher: list[int] = []
        spans = []
        for hole in example.holes:
            tokens, at, fork = hole.prompt + hole.answer[:-1], len(ids) + len(hole.prompt) - 1, len(head) + hole.fork
            spans.append((len(ids), len(ids) + len(tokens), fork))
            self.positions += range(fork, fork + len(tokens))
            self.firsts.append(len(self.asked))
            for i in range(len(hole.answer) if hole.aligned else 0):
                if hole.answer[:i] == example.trunk[hole.fork : hole.fork + i]:
                    self.pupil.append(len(self.asked) + i)
                    self.teacher.append(hole.fork - 1 + i)
            self.asked += range(at, at + len(hole.answer))
            self.truth += hole.answer
            ids += tokens
        self.ids, self.mask = torch.tensor(ids), torch.ones(len(ids), len(ids), dtype=torch.bool).tril()
        for begin, end, fork in spans:
            self.mask[begin:end, fork:begin] = False


class Learner:
    def __init__(self) -> None:
        self.base = AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32)
        self.table = self.base.model.embed_tokens.weight.detach()
        self.peft = get_peft_model(self.base, LoraConfig(r=16, lora_alpha=16, target_modules="all-linear"))
        self.delta = torch.nn.Parameter(torch.zeros(len(ROWS), self.table.shape[1]))
        self.trained = {name: value for name, value in self.peft.named_parameters() if value.requires_grad}

    def read(self, **inputs: Any) -> Any:
        return self.base.model(**inputs, use_cache=False, output_hidden_states=True)

    def loss(self, packed: Packed, trunk: list[int]) -> torch.Tensor:
        """Cross entropy on each answer; where tokens line up, also the distance to the base reading left to right."""
        pupil, teacher = packed.pupil, packed.teacher
        inputs = self.table[packed.ids] + (packed.ids[:, None] == ROWS).float() @ self.delta
        positions = torch.tensor([packed.positions])
        seen = self.read(inputs_embeds=inputs[None], attention_mask=packed.mask[None, None], position_ids=positions)
        hidden = seen.last_hidden_state[0, packed.asked]
        logits = (hidden @ self.table.T).index_add(1, ROWS, hidden @ self.delta.T)
        weights = torch.ones(len(packed.asked)).index_fill(0, torch.tensor(packed.firsts), FIRST_TOKEN_WEIGHT)
        loss = 0.5 * (F.cross_entropy(logits, torch.tensor(packed.truth), reduction="none") * weights).sum()
        if pupil:
            with torch.no_grad(), self.peft.disable_adapter():
                plain = self.read(input_ids=torch.tensor([trunk[: max(teacher) + 1]]))
                wanted = (plain.last_hidden_state[0, teacher] @ self.table.T)[:, 1:].log_softmax(1)
            gap = F.kl_div(logits[pupil, 1:].log_softmax(1), wanted, log_target=True, reduction="none").sum(1)
            rows = torch.tensor(packed.asked)[pupil]
            pairs = [(seen.hidden_states[n][0, rows], plain.hidden_states[n][0, teacher]) for n in range(4, 29, 4)]
            apart = sum(1 - F.cosine_similarity(ours, theirs) for ours, theirs in pairs)
            loss = loss + ((gap + 2 * apart) * weights[pupil]).sum()
        return loss / 200

    def save(self, path: Path) -> None:
        names = {name: name.replace("base_model.model.", "").replace(".default", "") for name in self.trained}
        tensors = {names[name]: value.detach().half() for name, value in self.trained.items()}
        save_file({**tensors, "embed_rows": ROWS, "embed_delta": self.delta.detach().clone()}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, kind in (("site_packages", Path), ("go_sources", Path), ("minutes", float), ("out", Path)):
        parser.add_argument(name, type=kind)
    args = parser.parse_args()

    torch.manual_seed(7)
    examples, learner = Examples(args.site_packages, args.go_sources), Learner()
    parameters = [*learner.trained.values(), learner.delta]
    optimiser = torch.optim.AdamW(parameters, lr=1, weight_decay=0, betas=(0.9, 0.98))
    began, step = time.time(), 0
    while (done := (time.time() - began) / 60 / args.minutes) < 1:
        step += 1
        optimiser.param_groups[0]["lr"] = 2e-3 * min(1, step / 20) * min(1, 0.03 + (1 - done) / 0.6)
        shapes = [(12, 12)] if done < 0.35 else [(16, 12), (40, 10), (100, 7), (280, 4)]
        example = examples.draw(*examples.rng.choice(shapes))
        loss = learner.loss(Packed(examples.head(), example), example.trunk)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimiser.step()
        optimiser.zero_grad()
        if step % 40 == 1:
            print(f"{done:.0%}, step {step}: loss {loss.item():.2f}", flush=True)
            learner.save(args.out)
    learner.save(args.out)


if __name__ == "__main__":
    main()
