"""Ints, floats and bools as the results of a delegate."""

import pytest
import stock
import torch
from harness import assert_calls_match, check, eager, refusal, run, save_inputs, wick_json
from torch.export import Dim

LENGTH = {0: Dim("length", min=2, max=9)}


def scalars(x, count):
    return count.item() * 2, x + 1, count.item() + x.shape[0], x.shape[0] / 2, 0


def calls_at(*lengths):
    return [(torch.randn(length), torch.tensor(length + 3)) for length in lengths]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return check(scalars, calls_at(4), tmp_path_factory.mktemp("scalars"), [LENGTH, None], targets=["example"])


def read(program):
    """The plan, and the arguments of each of its delegate calls."""
    (plan,) = stock.tables(program)["execution_plan"]
    instructions = plan["chains"][0]["instructions"]
    return plan, [i["instr_args"]["args"] for i in instructions if i["instr_args_type"] == "DelegateCall"]


def types(plan, indices):
    return [plan["values"][index]["val_type"] for index in indices]


def test_int_tensor_int_are_three_values_in_that_order(program):
    plan, (args,) = read(program)
    assert types(plan, plan["outputs"][:3]) == ["Int", "Tensor", "Int"]
    assert args[-4:] == plan["outputs"][:4] and len(set(args)) == len(args)


def test_a_float_is_a_value_of_its_own(program):
    plan, (args,) = read(program)
    assert types(plan, args[-1:]) == ["Double"]


@pytest.mark.parametrize(
    ("model", "kind"), [(lambda x: x.item() * 1.5, "Double"), (lambda x: torch.tensor(x.item() > 1), "Bool")]
)
def test_a_delegate_whose_only_result_is_a_scalar(model, kind, tmp_path):
    calls = [(torch.tensor(value),) for value in ((0.5, 2.25) if kind == "Double" else (0, 2))]
    plan, (args,) = read(check(model, calls, tmp_path, targets=["example"]))
    assert types(plan, args) == ["Tensor", kind]


def test_no_result_shares_its_value_with_a_literal(program, tmp_path):
    plan, (args,) = read(program)
    literal = plan["outputs"][-1]
    assert literal not in args and plan["values"][literal]["val"] == {"int_val": 0}
    check_again(program, calls_at(5, 6), tmp_path)  # the last output is still 0 after each run


def check_again(program, calls, folder):
    assert_calls_match(run(program, calls, folder), eager(scalars, calls))


def test_one_method_gives_each_scalar_at_three_sizes(program, tmp_path):
    check_again(program, calls_at(9, 2, 5), tmp_path)


def test_an_int_sizes_a_later_view_and_a_bool_drives_a_cond(tmp_path):
    def model(x, count):
        rows = count.item() * 2
        torch._check(rows > 0)
        grid = torch.arange(rows * 3).view(rows, 3)
        return grid, torch.cond(rows > 3, torch.sin, torch.cos, (x,))

    calls = [(torch.randn(4), torch.tensor(count)) for count in (2, 1, 5)]
    plan, delegate_calls = read(check(model, calls, tmp_path, targets=["example"]))
    results = {index for args in delegate_calls for index in args}
    instructions = [i["instr_args"] for i in plan["chains"][0]["instructions"]]
    assert results & {i.get("cond_value_index") for i in instructions}
    view = [operator["name"] for operator in plan["operators"]].index("executorch_prim::et_view")
    sizes = [plan["values"][i["args"][1]]["val"]["items"] for i in instructions if i.get("op_index") == view]
    assert any(rows in results for rows, _ in sizes)


def test_a_scalar_of_the_wrong_kind_is_an_error_that_names_the_instruction(program, tmp_path):
    steps = wick_json("inspect", program)["methods"][0]["instructions"][1:]
    step = [step["op"] for step in steps].index("scalar_divide")
    fault = ["--option", "example.fault=wrong_kind", "--option", f"example.fault_step={step}"]
    message = refusal("run", program, *save_inputs(tmp_path, calls_at(4)[0]), *fault)
    assert "an integer" in message and "a float" in message and "instruction 0" in message


def test_a_size_that_no_input_shows_is_passed_as_an_int(tmp_path):
    def model(x):
        return torch.cat([x, x, x]).erf().relu() * (x.shape[0] / 2)

    calls = [(torch.randn(length),) for length in (4, 9, 2)]
    plan, delegate_calls = read(check(model, calls, tmp_path, [LENGTH], targets=["example"]))
    assert all("Int" in types(plan, args) for args in delegate_calls)


def test_a_size_that_a_delegate_finds_is_returned_for_later_nodes(tmp_path):
    def model(x, count):
        size = count.item() * 2
        torch._check(size >= 0)
        return x.new_ones(size).cumsum(0).relu().repeat(2)

    check(model, [(torch.randn(1), torch.tensor(count)) for count in (2, 7, 0)], tmp_path, targets=["example"])
