<?xml version="1.0" encoding="UTF-8"?>
<sitemapindex xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for part in parts %}
<sitemap><loc>{{ public_address(url_for("seo.sitemap", part=part)) }}</loc></sitemap>
{% endfor %}
</sitemapindex>
