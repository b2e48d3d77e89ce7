"""`profile watch`: windows of a topic, held against references that the mart keeps."""
