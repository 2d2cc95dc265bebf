from ._figures import (
    format_lead as format_lead,
    format_value as format_value,
    headline as headline,
    lower_case_titles as lower_case_titles,
    result_html as result_html,
    standings_rows as standings_rows,
)
from ._page import (
    render as render,
    render_comparison as render_comparison,
    render_tuning as render_tuning,
)
