"""CSV tables that people keep by hand or in a spreadsheet: any separator, titles, remarks and blank rows."""

from perfloom.formats.sheets.columns import Sheet, open_sheet
from perfloom.formats.sheets.editing import Draft
from perfloom.formats.sheets.layout import Form
from perfloom.formats.sheets.writing import to_csv, with_results

__all__ = ["Draft", "Form", "Sheet", "open_sheet", "to_csv", "with_results"]
