"""SolrCloud as a target."""
