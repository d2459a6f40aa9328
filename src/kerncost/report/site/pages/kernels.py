"""The section of a run's page on what differs between its kernels."""

from dataclasses import replace

from kerncost.analysis.analysis import Analysis
from kerncost.report.model.kernels import KernelTableBuilder
from kerncost.report.site.blocks import Block, Paragraph, section, table_blocks


def kernel_section(analysis: Analysis) -> list[Block]:
    """Returns the main differences, each table followed by all of them, folded. Nothing if there is one kernel."""
    builder = KernelTableBuilder(analysis)
    main_tables = builder.main_differences("The next table has all.").with_legend_as_notes()
    blocks: list[Block] = []
    for main, whole in zip(main_tables, builder.all_differences().tables, strict=True):
        # A table without rows is left off a page, but its notes say what was compared.
        blocks += table_blocks([main]) if main.rows else [Paragraph([f"{main.title}.", *main.notes])]
        if len(whole.rows) > len(main.rows):
            title = f"All {len(whole.rows):,} differences"
            blocks += table_blocks([replace(whole, title=title, notes=())], is_folded=True)
    return section("Kernels", blocks)
