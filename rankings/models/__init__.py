from rankings.models.awards import Award, AwardCheck, AwardList, AwardSection, Claim, ListState, PeriodEndTask
from rankings.models.boards import Board, Merge, Season, SeasonBoard, ViewToken
from rankings.models.erasure import ErasedPlayer, FormerPlayer, GuestMention
from rankings.models.form_submissions import FormSubmission
from rankings.models.imports import Import, ImportState, UploadChunk, Withdrawal
from rankings.models.leagues import Cohort, DivisionMove, LeaguePeriod, Seat
from rankings.models.log import ErasedPlay, Moderation, Play, Segment, Team
from rankings.models.merges import MergeResult
from rankings.models.ratings import RatingRecomputation, RatingStep
from rankings.models.samples import Sample, SampledEntry, SampleSchedule
from rankings.models.scorekeeping import LinkEntry, ScorekeeperLink
from rankings.models.search import SearchProgress, SearchTerm
from rankings.models.standings import BoardState, JournalEntry, Ranking, Rebuild, Standing
from rankings.models.tokens import BlockedWord, PlayerToken, Run, TokenChange, TokenRefusal
from rankings.models.webhooks import Delivery, Webhook

__all__ = [
    "Award",
    "AwardCheck",
    "AwardList",
    "AwardSection",
    "BlockedWord",
    "Board",
    "BoardState",
    "Claim",
    "Cohort",
    "Delivery",
    "DivisionMove",
    "ErasedPlay",
    "ErasedPlayer",
    "FormSubmission",
    "FormerPlayer",
    "GuestMention",
    "Import",
    "ImportState",
    "JournalEntry",
    "LeaguePeriod",
    "LinkEntry",
    "ListState",
    "Merge",
    "MergeResult",
    "Moderation",
    "PeriodEndTask",
    "Play",
    "PlayerToken",
    "Ranking",
    "RatingRecomputation",
    "RatingStep",
    "Rebuild",
    "Run",
    "Sample",
    "SampleSchedule",
    "SampledEntry",
    "ScorekeeperLink",
    "SearchProgress",
    "SearchTerm",
    "Season",
    "SeasonBoard",
    "Seat",
    "Segment",
    "Standing",
    "Team",
    "TokenChange",
    "TokenRefusal",
    "UploadChunk",
    "ViewToken",
    "Webhook",
    "Withdrawal",
]
