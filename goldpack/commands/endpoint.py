"""`goldpack endpoint`: the chat models that runs can name."""

import json
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace, RawDescriptionHelpFormatter

from pydantic import ValidationError

from accounts.errors import Refused
from accounts.exports import Export
from annotation.formats.files import explain
from goldpack.commands.terminal import print_table, printable
from goldpack.installation import add_data_dir, opened
from scoring.chat.endpoints import PROVIDERS, EndpointSettings

EXAMPLES = """examples:
  goldpack endpoint add gpt5 --provider openai --model gpt-5 --input-price 1.25 --output-price 10
  goldpack endpoint add lab --provider compatible --model qwen --base-url http://localhost:8080/v1
  goldpack endpoint add smol --provider local --model HuggingFaceTB/SmolLM2-360M-Instruct
  goldpack endpoint change gpt5 --concurrency 32 --temperature ''"""

OPTIONS = {name: f"--{name.replace('_', '-')}" for name in EndpointSettings.model_fields}
OPTIONS["key_variable"] = "--api-key-env"
METAVARS = {"model": "NAME", "base_url": "URL", "key_variable": "VAR", "reasoning_effort": "LEVEL"}


def add_settings(parser: ArgumentParser, required: tuple[str, ...] = ()) -> None:
    """An option for each of an endpoint's settings. Those not given stay out of the namespace."""
    group = parser.add_argument_group("the model", argument_default=SUPPRESS)
    for name, field in EndpointSettings.model_fields.items():
        text = field.description or f"One of {', '.join(PROVIDERS)}."
        if field.annotation is bool:
            group.add_argument(OPTIONS[name], action=BooleanOptionalAction, help=text)
            continue
        text += f" Default: {field.default}." if isinstance(field.default, int) else ""
        metavar = METAVARS.get(name, "NAME" if name == "provider" else "N")
        group.add_argument(OPTIONS[name], dest=name, required=name in required, metavar=metavar, help=text)


def read_settings[Settings: EndpointSettings](
    shape: type[Settings], args: Namespace, defaults: dict[str, object]
) -> Settings:
    """An empty option puts its setting back to the default."""
    given = defaults | {name: value for name, value in vars(args).items() if name in shape.model_fields}
    try:
        return shape.model_validate({name: value for name, value in given.items() if value != ""})
    except ValidationError as error:
        faults = (f"{OPTIONS.get(name, name)}: {text}" if name else text for name, text in explain(error))
        raise Refused("The model's settings cannot be used.", faults) from None


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = EXAMPLES, RawDescriptionHelpFormatter
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    add = actions.add_parser("add", help="register an endpoint")
    change = actions.add_parser("change", help="change or retire one")
    test = actions.add_parser("test", help="make one small call from here, with this shell's keys")
    listing = actions.add_parser("list", help="list them")
    for each in (add, change, test):
        each.add_argument("name")
    add_settings(add, required=("provider", "model"))
    add_settings(change)
    change.add_argument(
        "--retired", action=BooleanOptionalAction, default=SUPPRESS, help="take no more calls"
    )
    for each in (add, change):
        each.add_argument(
            "--open-to-tokens",
            action=BooleanOptionalAction,
            default=SUPPRESS,
            help="let evaluation tokens start runs on it, at your cost (default: no)",
        )
    listing.add_argument("--json", action="store_true", help="print every setting as JSON")
    for each in (add, change, test, listing):
        add_data_dir(each)


def run(args: Namespace) -> None:
    with opened(args.data_dir):
        from scoring.actions.endpoints import EndpointEntry, change_endpoint, entry_of, register_endpoint
        from scoring.chat.catalogue import find_endpoint
        from scoring.chat.tasks import try_call

        if args.action == "add":
            print(f"Registered {register_endpoint(None, read_settings(EndpointEntry, args, {}))}.")
        elif args.action == "change":
            endpoint = find_endpoint(args.name)
            change_endpoint(None, endpoint, read_settings(EndpointEntry, args, entry_of(endpoint)))
            print(f"Changed {endpoint}.")
        elif args.action == "test":
            passed, message = try_call(find_endpoint(args.name).settings)
            if not passed:
                raise Refused(printable(message))
            print(message)
        else:
            _list(args)


def _list(args: Namespace) -> None:
    from scoring.actions.endpoints import entry_of
    from scoring.models import Endpoint

    endpoints = Endpoint.objects.order_by("retired", "name")
    if args.json:
        print(json.dumps([entry_of(each) for each in endpoints], indent=2, ensure_ascii=False))
        return
    rows = [
        [
            f"{each} (retired)" if each.retired else each.name,
            *(each.settings.provider, each.settings.model, each.settings.key_source),
            "open" if each.open_to_tokens else "closed",
            *(each.settings.concurrency, each.settings.input_price, each.settings.output_price),
        ]
        for each in endpoints
    ]
    print_table(
        Export(
            ["Name", "Provider", "Model", "Key", "Tokens", "At once", "$ in", "$ out"], rows, text_columns=5
        )
    )
