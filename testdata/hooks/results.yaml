- item: pods/shop/load-x7k2q
  outcome: written
  made:
  - namespaces/shop
  actions:
  - hooks
  warnings:
  - code: hook-not-run
    message: only a real restore runs its exec hooks
  - code: owner-dropped
    message: 'it is no longer owned by Job load: YAML cannot know an owner''s new UID'
- item: pods/shop/web
  outcome: written
  actions:
  - hooks
