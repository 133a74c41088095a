"""What search engines and shared links read: a movie page's tags, the sitemap and robots.txt."""

from reelrank.feature import Feature, Lazy

FEATURE = Feature(__name__, routes=Lazy(__name__, "routes:install"), panels={"movie_head": "seo/head.html"})
