from ._caller import (
    as_command as as_command,
    flag_of as flag_of,
    is_command as is_command,
    keyword_of as keyword_of,
    named as named,
    names_flags as names_flags,
    naming_flags as naming_flags,
)
from ._noise import noise_to as noise_to
from ._progress import (
    Note as Note,
    Notes as Notes,
    bar as bar,
    filtering_notes as filtering_notes,
    give_notes as give_notes,
    is_notebook as is_notebook,
    log as log,
    notes_merged as notes_merged,
    notes_recorded as notes_recorded,
    notes_shown as notes_shown,
    notes_shown_if_watched as notes_shown_if_watched,
    output_to as output_to,
    say as say,
    surviving_closed_pipe as surviving_closed_pipe,
    terminal as terminal,
)
from ._summary import summary_html as summary_html
