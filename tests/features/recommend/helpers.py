"""Writing and reading the impression log."""

from reelrank.eventlog.base import Message
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.impressions.log import decode_impression, encode_impression


def log_impressions(runtime, impressions):
    runtime.topic(IMPRESSIONS).append([Message(one.user_id.encode(), encode_impression(one)) for one in impressions])


def logged_impressions(runtime):
    extent = (log := runtime.topic(IMPRESSIONS)).extent()
    return [decode_impression(record.payload) for chunk in log.read(extent.start, extent.end) for record in chunk]
