# What the code that a test runs can use.

require "active_record"
require "json"

ActiveRecord::Base.establish_connection(adapter: "postgresql", database: ENV.fetch("PGDATABASE"))

class User < ActiveRecord::Base; end
class Event < ActiveRecord::Base; end

class Order < ActiveRecord::Base
  belongs_to :user
end

def names
  JSON.parse(File.read("names.json"))
end

def show(rows)
  puts JSON.generate(rows.map { |row| [row["id"].to_s, row["name"]] })
end
