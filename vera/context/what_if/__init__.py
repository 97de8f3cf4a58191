"""What a conversation would have come to under other settings: its log, replayed through the planners and scored."""
