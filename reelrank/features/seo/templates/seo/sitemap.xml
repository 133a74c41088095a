<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for address in pages %}
<url><loc>{{ address }}</loc></url>
{% endfor %}
{% set movie_page = public_address(url_for("movie_ratings.show"))|escape %}
{% autoescape false %}{# A quoted id has nothing to escape. #}
{% for movie_id in quoted_ids %}
<url><loc>{{ movie_page }}?movie_id={{ movie_id }}</loc></url>
{% endfor %}
{% endautoescape %}
</urlset>
