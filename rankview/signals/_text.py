"""The signals of text: how well each text of a document matches each text of the query.

These measures mean the same for every query, so a few hundred queries are enough to learn from.
Embeddings alone need far more. A text is lower-cased and cut into terms, in four units:

    "Red shoes"  ->  words     red, shoes
                     stems     red, shoe
                     pairs     red shoes
                     trigrams  " re", "red", "ed ", ...

Three quantities go into the measures. Sums run over distinct terms, and x / 0 is 0.

- A term's *IDF* is 1 - log(1 + n) / log(2 + N), and at least 0.01, where n of the N training
  documents hold the term.
- A text's *weight* is the sum of its terms' IDFs.
- A term's *commonness* is the square root of (m - 1) / M, where m of the list's M documents hold
  it.

Each text of a document has four measures, on its words:

- length: log(1 + the number of words) / 3.
- mean IDF: the mean of the words' IDFs, in which a repeated word counts each time.
- highest IDF: that of the rarest word.
- likeness to the list: the mean commonness of the words, weighted by IDF.

It has ten more for each text of the query and each unit. A *match* is a term that both hold.

- query covered: the weight of the matches, over the query's weight.
- document covered: the weight of the matches, over the document's weight.
- cosine: between the two texts, as vectors that have the IDF of each of their terms.
- BM25: the sum over matches of IDF * c / (c + 1.2 * (0.25 + 0.75 * r)), times 2, over the query's
  weight. The term occurs c times in the document, which is r times as long as the training mean.
- share matched: the number of matches, over the number of terms in the query.
- rarest match: the highest IDF of a match, over the highest in the query.
- matches that others lack: the sum over matches of 1 - commonness, over the number of terms in
  the query.
- feedback: how much the document shares with the best matches of the list, beyond the query's
  terms. Each document has a vote, which is the square of "query covered". A term outside the
  query earns its IDF times the square root of the share of all votes that the *other* documents
  with that term have. The measure is twice the sum of these, over the document's weight. Most
  long texts cover much of the query, so for stems the vote is (BM25 / 2) ** 8, which leaves only
  the best few.
- highest feedback: four times the most that one term earns.
- query length: log(1 + the number of terms in the query) / 3.

The constant factors bring each measure to about the range 0 to 1. A model reads each measure
doubled, and also as a z-score within the list.
"""

import itertools

from rankview.features import FeatureConfig
from rankview.signals._signal import Form, Signal

UNITS = ("words", "stems", "pairs", "trigrams")
STEM_LENGTH = 4
TRIGRAM_WORDS = 32  # Of the start only: a long text holds nearly every common trigram.
SEPARATORS = r"[^\p{L}\p{N}\p{M}]+"
# In these scripts no space stands between words, so each character counts as one.
UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}])"

# A term is known by a hash. Words and stems have FarmHash, and the others are mixed from parts.
HASHES = 2**36  # A term's hash and its row share one int64.
PAIR_MIXER = 1_000_003
TRIGRAM_MIXERS = (68_718_952_447, 2_147_483_647, 40_503)

# Documents are counted by term in one table. Each unit of each text enters it at its own offset.
IDF_BUCKETS = 2**19
BUCKET_STRIDE = 104_729
MIN_IDF = 0.01

MEASURE_SCALE = 2  # It brings the range 0 to 1 nearer to that of the z-scores.

# Each measure, and whether it depends on the other documents of the list.
DOCUMENT_MEASURES = {
    "length": False,
    "mean IDF": False,
    "highest IDF": False,
    "likeness to the list": True,
}
MATCH_MEASURES = {
    "query covered": False,
    "document covered": False,
    "cosine": False,
    "BM25": False,
    "share matched": False,
    "rarest match": False,
    "matches that others lack": True,
    "feedback": True,
    "highest feedback": True,
    "query length": False,
}


class TextPlan:
    """Which texts of a config are matched, and the order of their signals.

    Attributes:
      queries: The names of the context's texts.
      fields: The names of the documents' texts.
      totals_size: How many totals are learned. They are the documents in each IDF bucket, then
        the terms in each unit of each field, and last the number of documents.
    """

    def __init__(self, config: FeatureConfig) -> None:
        self.queries = [feature.name for feature in config.context if feature.role == "text"]
        self.fields = [feature.name for feature in config.examples if feature.role == "text"]
        self.totals_size = IDF_BUCKETS + len(self.fields) * len(UNITS) + 1 if self.fields else 0

        measures: list[Signal] = []
        for field in self.fields:
            measures += _measured(Signal(field, (field,)), DOCUMENT_MEASURES)
            for query, unit in itertools.product(self.queries, UNITS):
                pair = Signal(f"{unit} of {query} and {field}", (query, field))
                measures += _measured(pair, MATCH_MEASURES)
        self.signals = [*measures, *(signal.in_form(Form.LIST_Z_SCORE) for signal in measures)]


def _measured(subject: Signal, measures: dict[str, bool]) -> list[Signal]:
    return [
        subject.measured_as(measure, is_of_list=is_of_list)
        for measure, is_of_list in measures.items()
    ]
