"""The command `mutascope operators`, which lists the mutation operators."""

import click

from mutascope.text import printable


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
def operators(names: tuple[str, ...]) -> None:
    """List the operators, each with its families and the bug it stands for.

    Name operators or families to see only those, with examples.
    """
    # Imported late, so that `--help` is quick.
    from mutascope.mutate.operators.selection import select
    from mutascope.settings import checked

    chosen = select(checked("operator", names, "NAME"))
    families = list(dict.fromkeys(each.families for each in chosen))
    width = max(len(each.name) for each in chosen)
    family_width = max(len(", ".join(each)) for each in families)
    for each in sorted(chosen, key=lambda each: families.index(each.families)):
        family = ", ".join(each.families)
        click.echo(printable(f"{each.name:{width}}  {family:{family_width}}  {each.bug}".rstrip()))
        for example in each.examples if names else ():
            before, after = (text.replace("\n", " ⏎ ") for text in example)
            click.echo(printable(f"    {before}  ->  {after}"))
