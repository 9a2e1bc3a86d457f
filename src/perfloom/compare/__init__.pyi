from .difference import Difference as Difference
from .difference import diff as diff
from .overheads import Overheads as Overheads
from .overheads import overhead as overhead
from .recording import Recorded as Recorded
from .recording import record as record
from .tool_comparison import ToolComparison as ToolComparison
from .tool_comparison import tools as tools
