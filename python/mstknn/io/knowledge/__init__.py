"""What is known of genes: annotation, lists, sets, networks and pathways."""
